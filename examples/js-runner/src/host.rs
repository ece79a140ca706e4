//! The loop's calls as JavaScript functions, which `globals.js` dresses as Node's.

use std::io::{ErrorKind, Write};
use std::rc::Rc;
use std::time::Duration;

use rquickjs::function::IntoArgs;
use rquickjs::{Ctx, Function, Object, Persistent, Result};

use crate::engine::{Engine, evaluate};

/// A JavaScript function that the loop calls later.
struct Callback {
    /// Dropped before its engine.
    function: Persistent<Function<'static>>,
    engine: Rc<Engine>,
}

impl Callback {
    fn call(&self, args: impl for<'js> IntoArgs<'js>) {
        self.engine.with(|ctx| self.function.clone().restore(ctx)?.call(args));
    }
}

pub fn install<'js>(ctx: &Ctx<'js>, engine: &Rc<Engine>, script: &str) -> Result<()> {
    // Weak, since the engine owns these functions.
    let engine = Rc::downgrade(engine);
    let keep = Rc::new(move |function: Function<'js>| Callback {
        function: Persistent::save(&function.ctx().clone(), function),
        engine: engine.upgrade().expect("the engine is running"),
    });
    let [for_timer, for_immediate, for_tick, for_file] = [(); 4].map(|()| keep.clone());

    let host = Object::new(ctx.clone())?;
    let timer =
        move |ctx, function, millis, repeats| timer(ctx, for_timer(function), millis, repeats);
    host.set("timer", Function::new(ctx.clone(), timer)?)?;
    let immediate = move |ctx, function| immediate(ctx, for_immediate(function));
    host.set("immediate", Function::new(ctx.clone(), immediate)?)?;
    host.set("tick", Function::new(ctx.clone(), move |function| tick(for_tick(function)))?)?;
    let read_file = move |path, function| read_file(path, for_file(function));
    host.set("readFile", Function::new(ctx.clone(), read_file)?)?;
    host.set("print", Function::new(ctx.clone(), print)?)?;
    host.set("script", script)?;
    evaluate::<Function>(ctx, "globals.js", include_str!("globals.js"))?.call((host,))
}

fn print(line: String) -> Result<()> {
    Ok(writeln!(std::io::stdout(), "{line}")?)
}

fn timer(ctx: Ctx<'_>, callback: Callback, millis: u64, repeats: bool) -> Result<Object<'_>> {
    let (delay, call) = (Duration::from_millis(millis), move || callback.call(()));
    let timer = match repeats {
        true => phaseloop::set_interval(delay, call),
        false => phaseloop::set_timeout(delay, call),
    };
    let [to_cancel, to_refresh] = [timer.clone(), timer.clone()];
    let controls = Object::new(ctx.clone())?;
    controls.set("cancel", Function::new(ctx.clone(), move || to_cancel.cancel())?)?;
    controls.set("refresh", Function::new(ctx.clone(), move || to_refresh.refresh())?)?;
    controls.set("setRef", Function::new(ctx, move |holds| timer.set_ref(holds))?)?;
    Ok(controls)
}

/// Returns the function that cancels it.
fn immediate(ctx: Ctx<'_>, callback: Callback) -> Result<Function<'_>> {
    let task = phaseloop::spawn_immediate(async move { callback.call(()) });
    Function::new(ctx, move || task.abort())
}

fn tick(callback: Callback) {
    callback.engine.ticks.update(|ticks| ticks + 1);
    phaseloop::next_tick(async move {
        callback.engine.ticks.update(|ticks| ticks - 1);
        callback.call(());
    });
}

/// Calls back with an error's code or none, and then its message or the file's text.
fn read_file(path: String, callback: Callback) {
    phaseloop::spawn_eager(async move {
        callback.call(match phaseloop::fs::read(&path).await {
            Ok(bytes) => (None, String::from_utf8_lossy(&bytes).into_owned()),
            Err(error) => (Some(code_of(error.kind())), format!("{path}: {error}")),
        });
    });
}

fn code_of(kind: ErrorKind) -> &'static str {
    match kind {
        ErrorKind::NotFound => "ENOENT",
        ErrorKind::PermissionDenied => "EACCES",
        ErrorKind::IsADirectory => "EISDIR",
        ErrorKind::NotADirectory => "ENOTDIR",
        _ => "EIO",
    }
}
