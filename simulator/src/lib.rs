//! The thread-block simulator of warpsafe, which finds races with no GPU.
