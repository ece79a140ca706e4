use std::future::poll_fn;
use std::panic::Location;
use std::process::{self, ExitStatus, Output};
use std::{fmt, io};

use super::exit::Running;
use super::{ChildStderr, ChildStdin, ChildStdout};
use crate::io::pipe::Pipe;
use crate::io::read_ext::{LEAST_ROOM, poll_to_end};
use crate::io::shared_fd_wait::SharedFdWait;
use crate::runtime::observe::Site;
use crate::sys::UninitBuf;

/// A process that a [`Command`](super::Command) has started.
///
/// ```
/// use phaseloop::{prelude::*, process::Command};
/// use std::process::Stdio;
///
/// phaseloop::run(async {
///     let mut sort = Command::new("sort").stdin(Stdio::piped()).stdout(Stdio::piped()).spawn()?;
///     sort.stdin.as_mut().unwrap().write_all(b"b\na\n").await?;
///     assert_eq!(sort.wait_with_output().await?.stdout, b"a\nb\n");
///     std::io::Result::Ok(())
/// })
/// .unwrap();
/// ```
pub struct Child {
    /// Declared first, so that a child to be killed does not see its pipes close before that.
    life: Life,
    wait: SharedFdWait,
    /// The pipe to its standard input, if one was asked for.
    pub stdin: Option<ChildStdin>,
    /// The pipe from its standard output, if one was asked for.
    pub stdout: Option<ChildStdout>,
    /// The pipe from its standard error, if one was asked for.
    pub stderr: Option<ChildStderr>,
    pub(super) site: Site,
}

enum Life {
    Running(Running),
    Ended(ExitStatus),
}

impl Child {
    #[track_caller]
    pub(super) fn new(mut std: process::Child, kill_on_drop: bool) -> io::Result<Self> {
        let (input, output, errors) = (std.stdin.take(), std.stdout.take(), std.stderr.take());
        let site = Location::caller();
        let life = Life::Running(Running::new(std, kill_on_drop, site));
        let mut child = Self {
            life,
            wait: SharedFdWait::default(),
            stdin: None,
            stdout: None,
            stderr: None,
            site,
        };
        // Not `map`, which would lose the caller's location.
        if let Some(input) = input {
            child.stdin = Some(ChildStdin::from_std(input)?);
        }
        if let Some(output) = output {
            child.stdout = Some(ChildStdout::from_std(output)?);
        }
        if let Some(errors) = errors {
            child.stderr = Some(ChildStderr::from_std(errors)?);
        }
        Ok(child)
    }

    /// Its process id, until a wait has given its status. After that the id may be another's.
    pub fn id(&self) -> Option<u32> {
        match &self.life {
            Life::Running(running) => running.id(),
            Life::Ended(_) => None,
        }
    }

    /// Sends it `SIGKILL`, unless it has ended.
    pub fn start_kill(&mut self) -> io::Result<()> {
        match &mut self.life {
            Life::Running(running) => running.kill(),
            Life::Ended(_) => Ok(()),
        }
    }

    /// Sends it `SIGKILL` and waits for its end.
    #[track_caller]
    pub fn kill(&mut self) -> impl Future<Output = io::Result<()>> {
        let site = Location::caller();
        async move {
            self.start_kill()?;
            self.wait_from(site).await.map(drop)
        }
    }

    /// Closes [`stdin`](Self::stdin), so that the child does not wait for it, and waits for the
    /// child's end. Dropping the future loses nothing.
    #[track_caller]
    pub fn wait(&mut self) -> impl Future<Output = io::Result<ExitStatus>> {
        self.wait_from(Location::caller())
    }

    pub(super) async fn wait_from(&mut self, site: Site) -> io::Result<ExitStatus> {
        self.stdin = None;
        let status = match &mut self.life {
            Life::Running(running) => {
                let mut wait = self.wait.lend();
                poll_fn(|cx| running.poll_end(wait.for_a_poll(), cx, site)).await?
            }
            Life::Ended(status) => *status,
        };
        self.life = Life::Ended(status);
        Ok(status)
    }

    /// Its status, if it has ended.
    pub fn try_wait(&mut self) -> io::Result<Option<ExitStatus>> {
        let status = match &mut self.life {
            Life::Running(running) => running.try_wait()?,
            Life::Ended(status) => Some(*status),
        };
        Ok(status
            .inspect(|status| (self.wait, self.life) = (Default::default(), Life::Ended(*status))))
    }

    /// Closes its input, reads both outputs to their end, and waits for its own.
    pub async fn wait_with_output(mut self) -> io::Result<Output> {
        async fn read_all(pipe: Option<Pipe>) -> io::Result<Vec<u8>> {
            let (mut bytes, mut room) = (Vec::new(), LEAST_ROOM);
            let Some(pipe) = pipe else { return Ok(bytes) };
            poll_fn(|cx| {
                let read = |buffer: &mut [u8]| {
                    let mut space = UninitBuf::new(buffer);
                    pipe.poll_read_into(cx, &mut space).map_ok(|()| space.filled())
                };
                poll_to_end(read, &mut bytes, &mut room)
            })
            .await?;
            Ok(bytes)
        }
        self.stdin = None;
        let stdout = read_all(self.stdout.take().map(|it| it.0));
        let stderr = read_all(self.stderr.take().map(|it| it.0));
        let (stdout, stderr) = futures_lite::future::try_zip(stdout, stderr).await?;
        Ok(Output { status: self.wait_from(self.site).await?, stdout, stderr })
    }
}

impl fmt::Debug for Child {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Child").field("id", &self.id()).finish_non_exhaustive()
    }
}
