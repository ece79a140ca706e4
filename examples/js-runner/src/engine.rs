//! QuickJS, its job queue, and what happens to an error that nobody catches.

use std::cell::{Cell, RefCell};
use std::rc::Rc;

use rquickjs::context::EvalOptions;
use rquickjs::{CaughtError, Context, Ctx, Error, FromJs, Persistent, Result, Runtime, Value};

pub struct Engine {
    /// Each rejected promise that has no handler yet, and its reason. Dropped before `context`.
    rejections: RefCell<Vec<[Persistent<Value<'static>>; 2]>>,
    /// How many next ticks are queued. One of them may still handle a rejection.
    pub ticks: Cell<usize>,
    context: Context,
}

impl Engine {
    pub fn new() -> Result<Rc<Self>> {
        let runtime = Runtime::new()?;
        let context = Context::full(&runtime)?;
        let engine = Rc::new(Self { rejections: RefCell::default(), ticks: Cell::new(0), context });
        let weak = Rc::downgrade(&engine);
        runtime.set_host_promise_rejection_tracker(Some(Box::new(
            move |ctx, promise, reason, is_handled| {
                let Some(engine) = weak.upgrade() else { return };
                let entry = [promise, reason].map(|value| Persistent::save(&ctx, value));
                let mut rejections = engine.rejections.borrow_mut();
                if is_handled {
                    rejections.retain(|[promise, _]| *promise != entry[0]);
                } else {
                    rejections.push(entry);
                }
            },
        )));
        Ok(engine)
    }

    /// Runs JavaScript. As in Node, an uncaught exception ends the process.
    pub fn with(&self, f: impl FnOnce(&Ctx<'_>) -> Result<()>) {
        self.context.with(|ctx| {
            if let Err(error) = f(&ctx) {
                eprintln!("Uncaught {}", CaughtError::from_error(&ctx, error));
                std::process::exit(1);
            }
        });
    }

    /// The checkpoint hook.
    pub fn run_jobs(&self) -> bool {
        let has_jobs = self.context.runtime().is_job_pending();
        self.with(|ctx| {
            let reason = match ctx.drain_jobs() {
                Err(error) => error.into_value(ctx)?,
                Ok(()) if self.ticks.get() > 0 => return Ok(()),
                Ok(()) => match self.rejections.borrow().first() {
                    Some([_, reason]) => reason.clone().restore(ctx)?,
                    None => return Ok(()),
                },
            };
            Err::<(), Error>(ctx.throw(reason))
        });
        has_jobs
    }
}

pub fn evaluate<'js, T: FromJs<'js>>(ctx: &Ctx<'js>, name: &str, source: &str) -> Result<T> {
    let mut options = EvalOptions::default();
    options.strict = false;
    options.filename = Some(name.into());
    ctx.eval_with_options(source, options)
}
