//! The core's contract, through the public API.

mod background;
mod builder;
mod combinators;
mod fairness;
mod hooks;
mod idle;
mod liveness;
mod log;
mod misuse;
mod order;
mod panics;
mod pool;
mod random_tasks;
mod random_timers;
mod readiness;
mod scale;
mod scopes;
mod shutdown;
mod stepping;
mod support;
mod tasks;
mod threads;
mod timeouts;
mod timers;
mod virtual_time;
