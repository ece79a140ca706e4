use std::sync::mpsc;
use std::time::Duration;
use std::{io, thread};

use phaseloop::EventLoop;
use real_tokio::sync::oneshot;

use super::Handle;

/// A thread that runs a loop until this is stopped or dropped.
pub(super) struct Worker {
    pub(super) event_loop: phaseloop::Handle,
    stop: oneshot::Sender<()>,
    /// Disconnects once the loop is gone.
    ended: mpsc::Receiver<io::Result<phaseloop::Handle>>,
    thread: thread::JoinHandle<()>,
}

impl Worker {
    /// The thread that runs a multi-thread runtime's tasks.
    pub(super) fn scheduler(runtime: &Handle) -> io::Result<Self> {
        let (thread, runtime) = (runtime.settings().thread(), runtime.clone());
        Self::start(thread, move |run| {
            let settings = runtime.settings();
            let schedule = || runtime.around_loop(|| run(settings.scheduler_loop(&runtime)));
            runtime.with(|| settings.as_a_thread(schedule));
        })
    }

    /// A thread for the tasks that are spawned while the runtime's own loop is blocked.
    pub(super) fn spare(runtime: &Handle) -> io::Result<Self> {
        let (thread, runtime) = (runtime.settings().thread(), runtime.clone());
        Self::start(thread, move |run| run(runtime.new_loop(false)))
    }

    /// `main` makes a loop on the new thread, and passes it to the function that runs it.
    fn start(
        thread: thread::Builder,
        main: impl FnOnce(&mut dyn FnMut(io::Result<EventLoop>)) + Send + 'static,
    ) -> io::Result<Self> {
        let (stop, mut stopped) = oneshot::channel();
        let (report, ended) = mpsc::channel();
        let thread = thread.spawn(move || {
            main(&mut |event_loop| match event_loop {
                Ok(event_loop) => {
                    let _ = report.send(Ok(event_loop.handle()));
                    let _ = event_loop.block_on(&mut stopped);
                }
                Err(error) => drop(report.send(Err(error))),
            });
        })?;
        let event_loop =
            ended.recv().map_err(|_| io::Error::other("`on_thread_start` panicked"))??;
        Ok(Self { event_loop, stop, ended, thread })
    }

    /// Has the thread drop its tasks, and waits for that at most `limit`.
    pub(super) fn stop(self, limit: Option<Duration>) {
        drop(self.stop);
        match limit {
            Some(limit) => drop(self.ended.recv_timeout(limit)),
            None => drop(self.thread.join()),
        }
    }
}
