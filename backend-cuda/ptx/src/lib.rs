//! Turns warpsafe's IR into PTX text.
