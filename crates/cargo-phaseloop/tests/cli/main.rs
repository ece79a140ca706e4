//! The program, run on small projects in temporary folders.

#![cfg(unix)]

mod bad_input;
mod exploring;
mod programs;
mod projects;
mod support;
