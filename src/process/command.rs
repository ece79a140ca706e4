use std::ffi::OsStr;
use std::io;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::{self, ExitStatus, Output, Stdio};

use super::Child;

/// Starts a program, as [`std::process::Command`] does.
///
/// ```
/// use phaseloop::process::Command;
///
/// phaseloop::run(async {
///     let status = Command::new("sh").args(["-c", "exit $CODE"]).env("CODE", "3").status();
///     assert_eq!(status.await.unwrap().code(), Some(3));
/// });
/// ```
#[derive(Debug)]
pub struct Command {
    std: process::Command,
    kill_on_drop: bool,
    /// For standard output and standard error.
    choices: [Choice; 2],
}

/// Who last said where a stream goes.
#[derive(Clone, Copy, Debug)]
enum Choice {
    /// Nobody, unless through the command inside.
    Unknown,
    User,
    /// [`Command::output`] has piped the stream for one child, and left it inherited.
    Restored,
}

macro_rules! setters {
    ($($(#[$doc:meta])* $name:ident[$($generics:tt)*]($($argument:ident: $type:ty),*);)*) => {$(
        $(#[$doc])*
        pub fn $name<$($generics)*>(&mut self, $($argument: $type),*) -> &mut Self {
            self.std.$name($($argument),*);
            self
        }
    )*};
}

impl Command {
    /// A command with no arguments, and with this process's environment, folder and streams.
    pub fn new<S: AsRef<OsStr>>(program: S) -> Self {
        process::Command::new(program).into()
    }

    setters! {
        /// Adds an argument. No shell sees it.
        arg[S: AsRef<OsStr>](arg: S);
        /// Adds several arguments.
        args[I: IntoIterator<Item = S>, S: AsRef<OsStr>](args: I);
        /// Sets the name that the program is told it has.
        arg0[S: AsRef<OsStr>](name: S);
        /// Sets an environment variable.
        env[K: AsRef<OsStr>, V: AsRef<OsStr>](key: K, value: V);
        /// Sets several environment variables.
        envs[I: IntoIterator<Item = (K, V)>, K: AsRef<OsStr>, V: AsRef<OsStr>](variables: I);
        /// Leaves out an environment variable.
        env_remove[K: AsRef<OsStr>](key: K);
        /// Leaves out every environment variable, inherited or set so far.
        env_clear[]();
        /// Sets the working folder.
        current_dir[P: AsRef<Path>](folder: P);
        /// Sets standard input. [`Stdio::piped`] fills [`Child::stdin`].
        stdin[T: Into<Stdio>](stream: T);
        /// Sets the user id.
        uid[](id: u32);
        /// Sets the group id.
        gid[](id: u32);
        /// Sets the process group. Zero makes a new one, which Ctrl-C does not reach.
        process_group[](group: i32);
    }

    /// Sets standard output. [`Stdio::piped`] fills [`Child::stdout`].
    pub fn stdout<T: Into<Stdio>>(&mut self, stream: T) -> &mut Self {
        self.std.stdout(stream);
        self.choices[0] = Choice::User;
        self
    }

    /// Sets standard error. [`Stdio::piped`] fills [`Child::stderr`].
    pub fn stderr<T: Into<Stdio>>(&mut self, stream: T) -> &mut Self {
        self.std.stderr(stream);
        self.choices[1] = Choice::User;
        self
    }

    /// Whether dropping the [`Child`], or a future that owns it, sends it `SIGKILL`.
    pub fn kill_on_drop(&mut self, kill_on_drop: bool) -> &mut Self {
        self.kill_on_drop = kill_on_drop;
        self
    }

    /// What [`kill_on_drop`](Self::kill_on_drop) was given, or false.
    pub fn get_kill_on_drop(&self) -> bool {
        self.kill_on_drop
    }

    /// The command inside.
    pub fn as_std(&self) -> &process::Command {
        &self.std
    }

    /// Runs `hook` in the child, between `fork` and `exec`.
    ///
    /// # Safety
    /// As for [`CommandExt::pre_exec`]: `hook` may call only what is async-signal-safe, so it must
    /// not allocate or take a lock.
    pub unsafe fn pre_exec<F>(&mut self, hook: F) -> &mut Self
    where
        F: FnMut() -> io::Result<()> + Send + Sync + 'static,
    {
        // SAFETY: the caller's promise.
        unsafe { self.std.pre_exec(hook) };
        self
    }

    /// The command inside.
    pub fn as_std_mut(&mut self) -> &mut process::Command {
        &mut self.std
    }

    /// The command inside, which knows nothing of `kill_on_drop`.
    pub fn into_std(self) -> process::Command {
        self.std
    }

    /// Starts the program, which holds the running loop until it ends, unless this is inside
    /// [`unref`](crate::unref). Any loop may await the child.
    #[track_caller]
    pub fn spawn(&mut self) -> io::Result<Child> {
        self.spawn_with(process::Command::spawn)
    }

    /// Has `start` start the program.
    #[track_caller]
    pub fn spawn_with(
        &mut self,
        start: impl FnOnce(&mut process::Command) -> io::Result<process::Child>,
    ) -> io::Result<Child> {
        crate::util::shim::allow_real_io()?;
        crate::runtime::refuse_in_simulation("a child process")?;
        Child::new(start(&mut self.std)?, self.kill_on_drop)
    }

    /// Starts the program now, closes any pipes to it, and waits for its end.
    #[track_caller]
    pub fn status(&mut self) -> impl Future<Output = io::Result<ExitStatus>> + use<> {
        let child = self.spawn();
        async {
            let mut child = child?;
            (child.stdout, child.stderr) = (None, None);
            child.wait_from(child.site).await
        }
    }

    /// Starts the program now, and collects its outputs. As in `std`, an output that has been set
    /// stays where it was sent, and is collected only if that is [`Stdio::piped`].
    #[track_caller]
    pub fn output(&mut self) -> impl Future<Output = io::Result<Output>> + use<> {
        let unset = self.unset_outputs();
        self.redirect(unset, Stdio::piped);
        let child = self.spawn();
        self.redirect(unset, Stdio::inherit);
        async { child?.wait_with_output().await }
    }

    fn unset_outputs(&self) -> [bool; 2] {
        // `std` has no getter for streams, but its long description names those that are set.
        // Users' text is escaped there, so it cannot start a line.
        let description = format!("{:#?}", self.std);
        let setting = |name| {
            description
                .split_once(&format!("\n    {name}: Some("))
                .map(|(_, rest)| rest.trim_start())
        };
        [0, 1].map(|index| match (self.choices[index], setting(["stdout", "stderr"][index])) {
            (Choice::User, _) | (Choice::Unknown, Some(_)) => false,
            (Choice::Restored, Some(setting)) => setting.starts_with("Inherit"),
            (_, None) => true,
        })
    }

    fn redirect(&mut self, [stdout, stderr]: [bool; 2], to: fn() -> Stdio) {
        if stdout {
            self.stdout(to()).choices[0] = Choice::Restored;
        }
        if stderr {
            self.stderr(to()).choices[1] = Choice::Restored;
        }
    }
}

impl From<process::Command> for Command {
    fn from(std: process::Command) -> Self {
        Self { std, kill_on_drop: false, choices: [Choice::Unknown; 2] }
    }
}
