//! Tests of the verifier, the printer and the passes, on IR built directly.

mod fixture;
mod interpreter;
mod passes;
mod random;
mod verify;
