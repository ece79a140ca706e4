//! Files, watches, children, signals, standard streams, terminals, wakeups and the pool.
#![cfg(all(unix, feature = "fs", feature = "process", feature = "signal", feature = "stdio"))]

mod abandoned;
#[cfg(target_os = "linux")]
mod cached;
#[cfg(feature = "macros")]
mod explored;
mod files;
mod folders;
mod forks;
#[cfg(target_os = "linux")]
mod leftovers;
#[cfg(all(feature = "macros", feature = "testing"))]
mod lost_writes;
#[cfg(target_os = "linux")]
mod pool;
mod process;
mod signals;
mod stdin;
mod stdout;
mod support;
mod tty;
mod wakeups;
mod watches;
mod writes;

#[test]
fn handles_and_futures_can_cross_threads() {
    use phaseloop::{fs, io, process, signal, tty};

    fn shared<T: Send + Sync + Unpin>() {}
    shared::<(fs::File, fs::OpenOptions, fs::DirBuilder, fs::ReadDir, fs::DirEntry, fs::Watch)>();
    shared::<(process::Command, process::Child, process::ChildStdin, process::ChildStdout)>();
    shared::<(io::Stdin, io::Stdout, io::Stderr, tty::Tty, signal::unix::Signal)>();
    shared::<(phaseloop::WakeupSender, phaseloop::Wakeups)>();

    fn sendable(_: impl Future + Send + 'static) {}
    sendable(async {
        fs::File::open("").await?.sync_all().await?;
        fs::read_dir("").await?.next_entry().await?;
        fs::watch("")?.recv().await?;
        process::Command::new("").output().await?;
        signal::ctrl_c().await
    });
}
