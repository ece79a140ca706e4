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
    // A guard for a part that borrows could be narrowed to any such borrow, and then outlive it.
    a_mutex_guard_to_a_borrow:
        "type Borrow<'b> = &'b mut u8;", "type Borrow<'b> = &'static mut u8;" =>
        "use phaseloop::sync::{MutexGuard, MappedMutexGuard};
        fn escape<'b>(guard: MutexGuard<'static, ()>, byte: Borrow<'b>) -> impl Sized + use<> {
            let part = MutexGuard::map(guard, |_| &mut [] as &mut [Borrow<'b>]);
            MappedMutexGuard::map(part, move |_| byte)
        }";
    a_read_guard_to_a_borrow:
        "type Borrow<'b> = &'b u8;", "type Borrow<'b> = &'static u8;" =>
        "use phaseloop::sync::RwLockReadGuard;
        fn escape<'b>(guard: RwLockReadGuard<'static, ()>, byte: Borrow<'b>) -> impl Sized + use<> {
            let part = RwLockReadGuard::map(guard, |_| &[] as &[Borrow<'b>]);
            RwLockReadGuard::map(part, move |_| byte)
        }";
    a_write_guard_to_a_borrow:
        "type Borrow<'b> = &'b mut u8;", "type Borrow<'b> = &'static mut u8;" =>
        "use phaseloop::sync::{RwLockWriteGuard, RwLockMappedWriteGuard};
        fn escape<'b>(guard: RwLockWriteGuard<'static, ()>, byte: Borrow<'b>) -> impl Sized + use<> {
            let part = RwLockWriteGuard::map(guard, |_| &mut [] as &mut [Borrow<'b>]);
            RwLockMappedWriteGuard::map(part, move |_| byte)
        }";
    an_owned_mutex_guard_to_a_borrow:
        "type Borrow<'b> = &'b mut u8;", "type Borrow<'b> = &'static mut u8;" =>
        "use phaseloop::sync::{OwnedMutexGuard, OwnedMappedMutexGuard};
        fn escape<'b>(guard: OwnedMutexGuard<()>, byte: Borrow<'b>) -> impl Sized + use<> {
            let part = OwnedMutexGuard::map(guard, |_| &mut [] as &mut [Borrow<'b>]);
            OwnedMappedMutexGuard::map(part, move |_| byte)
        }";
    an_owned_read_guard_to_a_borrow:
        "type Borrow<'b> = &'b u8;", "type Borrow<'b> = &'static u8;" =>
        "use phaseloop::sync::OwnedRwLockReadGuard;
        fn escape<'b>(guard: OwnedRwLockReadGuard<()>, byte: Borrow<'b>) -> impl Sized + use<> {
            let part = OwnedRwLockReadGuard::map(guard, |_| &[] as &[Borrow<'b>]);
            OwnedRwLockReadGuard::map(part, move |_| byte)
        }";
    an_owned_write_guard_to_a_borrow:
        "type Borrow<'b> = &'b mut u8;", "type Borrow<'b> = &'static mut u8;" =>
        "use phaseloop::sync::{OwnedRwLockWriteGuard, OwnedRwLockMappedWriteGuard};
        fn escape<'b>(guard: OwnedRwLockWriteGuard<()>, byte: Borrow<'b>) -> impl Sized + use<> {
            let part = OwnedRwLockWriteGuard::map(guard, |_| &mut [] as &mut [Borrow<'b>]);
            OwnedRwLockMappedWriteGuard::map(part, move |_| byte)
        }";
}
