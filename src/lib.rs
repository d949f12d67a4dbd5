//! Write a GPU kernel once; run it on CUDA, on any CPU, or under a race checker.
