//! The `main` and `test` attributes of phaseloop.
