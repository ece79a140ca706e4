//! Programs that would take a value to another thread, or past the end of its life. Each compiles
//! with its second line in place of its first, so it fails for no other reason.

macro_rules! cases {
    ($($name:ident: $bad:literal, $good:literal => $rest:literal;)*) => {$(
        #[doc = concat!("```compile_fail\n", $bad, "\n", $rest, "\n```")]
        #[doc = concat!("```no_run\n", $good, "\n", $rest, "\n```")]
        mod $name {}
    )*};
}

cases! {
    a_handle_to_a_local_output:
        "use std::rc::Rc as Shared;", "use std::sync::Arc as Shared;" =>
        "let task = phaseloop::spawn(async { Shared::new(1) });
        std::thread::spawn(move || drop(task));";
    a_local_future_through_a_handle:
        "use std::rc::Rc as Shared;", "use std::sync::Arc as Shared;" =>
        "let value = Shared::new(1);
        phaseloop::Handle::current().spawn(async move { *value });";
    a_local_output_through_a_handle:
        "use std::rc::Rc as Shared;", "use std::sync::Arc as Shared;" =>
        "phaseloop::Handle::current().spawn(async { Shared::new(1) });";
    a_local_value_in_a_job:
        "use std::rc::Rc as Shared;", "use std::sync::Arc as Shared;" =>
        "let value = Shared::new(1);
        phaseloop::spawn_blocking(move || *value);";
    a_local_output_from_a_job:
        "use std::rc::Rc as Shared;", "use std::sync::Arc as Shared;" =>
        "phaseloop::spawn_blocking(|| Shared::new(1));";
    a_loop_on_another_thread:
        "let sent = |it: phaseloop::EventLoop| it;", "let sent = |it: phaseloop::EventLoop| it.handle();" =>
        "let value = sent(phaseloop::Builder::new().build().unwrap());
        std::thread::spawn(move || drop(value));";
    a_task_that_borrows:
        "let value = &String::new();", "let value = String::new();" =>
        "phaseloop::spawn_eager(async move { value.len() });";
}
