//! Child processes. They are phaseloop's, except that `output` pipes both streams whatever was set.

use std::ffi::OsStr;
use std::io;
use std::path::Path;
use std::process::{self, ExitStatus, Output, Stdio};

pub use phaseloop::process::{Child, ChildStderr, ChildStdin, ChildStdout};

use super::delegate;

/// As tokio's `Command`.
#[derive(Debug)]
pub struct Command(phaseloop::process::Command);

macro_rules! setters {
    ($($name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*);)*) => {$(
        #[doc = concat!("As tokio's `", stringify!($name), "`.")]
        pub fn $name<$($generics)*>(&mut self, $($argument: $type),*) -> &mut Self {
            self.0.$name($($argument),*);
            self
        }
    )*};
}

impl Command {
    /// As tokio's `new`.
    pub fn new<S: AsRef<OsStr>>(program: S) -> Self {
        process::Command::new(program).into()
    }

    setters! {
        arg[S: AsRef<OsStr>](arg: S);
        args[I: IntoIterator<Item = S>, S: AsRef<OsStr>](args: I);
        arg0[S: AsRef<OsStr>](name: S);
        env[K: AsRef<OsStr>, V: AsRef<OsStr>](key: K, value: V);
        envs[I: IntoIterator<Item = (K, V)>, K: AsRef<OsStr>, V: AsRef<OsStr>](variables: I);
        env_remove[K: AsRef<OsStr>](key: K);
        env_clear[]();
        current_dir[P: AsRef<Path>](folder: P);
        stdin[T: Into<Stdio>](stream: T);
        stdout[T: Into<Stdio>](stream: T);
        stderr[T: Into<Stdio>](stream: T);
        uid[](id: u32);
        gid[](id: u32);
        process_group[](group: i32);
        kill_on_drop[](kill_on_drop: bool);
    }

    delegate! {
        fn get_kill_on_drop(self: &Self) -> bool;
        fn as_std(self: &Self) -> &process::Command;
        fn as_std_mut(self: &mut Self) -> &mut process::Command;
        fn into_std(self: Self) -> process::Command;
    }

    /// As tokio's `pre_exec`.
    ///
    /// # Safety
    /// `hook` may call only what is async-signal-safe.
    pub unsafe fn pre_exec<F>(&mut self, hook: F) -> &mut Self
    where
        F: FnMut() -> io::Result<()> + Send + Sync + 'static,
    {
        // SAFETY: the caller's promise.
        unsafe { self.0.pre_exec(hook) };
        self
    }

    /// As tokio's `spawn`.
    #[track_caller]
    pub fn spawn(&mut self) -> io::Result<Child> {
        self.0.spawn()
    }

    /// As tokio's `spawn_with`.
    #[track_caller]
    pub fn spawn_with(
        &mut self,
        start: impl FnOnce(&mut process::Command) -> io::Result<process::Child>,
    ) -> io::Result<Child> {
        self.0.spawn_with(start)
    }

    /// As tokio's `status`.
    #[track_caller]
    pub fn status(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        self.0.status()
    }

    /// As tokio's `output`, which pipes both outputs even if they have been set.
    #[track_caller]
    pub fn output(&mut self) -> impl Future<Output = io::Result<Output>> + use<> {
        self.0.stdout(Stdio::piped()).stderr(Stdio::piped()).output()
    }
}

impl From<process::Command> for Command {
    fn from(std: process::Command) -> Self {
        Self(std.into())
    }
}
