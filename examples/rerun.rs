//! Runs a command again whenever a file, or an entry of a folder, changes.
//!
//! ```sh
//! cargo run --example rerun -- src Cargo.toml -- cargo check
//! ```

#[cfg(unix)]
#[phaseloop::main]
async fn main() -> std::process::ExitCode {
    use std::process::ExitCode;

    let arguments = Vec::from_iter(std::env::args_os().skip(1));
    let mut halves = arguments.splitn(2, |argument| argument == "--");
    let (Some(paths @ [_, ..]), Some([program, rest @ ..])) = (halves.next(), halves.next()) else {
        eprintln!("usage: rerun PATH... -- COMMAND [ARGUMENT...]");
        return ExitCode::from(2);
    };
    let mut command = phaseloop::process::Command::new(program);
    match rerun(paths, command.args(rest).kill_on_drop(true)).await {
        Ok(()) => ExitCode::SUCCESS,
        Err(error) => {
            eprintln!("rerun: {error}");
            ExitCode::FAILURE
        }
    }
}

#[cfg(unix)]
async fn rerun(
    paths: &[std::ffi::OsString],
    command: &mut phaseloop::process::Command,
) -> std::io::Result<()> {
    use futures::{TryStreamExt, stream};
    use phaseloop::time::{Duration, timeout};
    use std::io;

    /// One save is often several changes, so wait until they have stopped for this long.
    const QUIET: Duration = Duration::from_millis(100);

    let watches = paths.iter().map(phaseloop::fs::watch).collect::<io::Result<Vec<_>>>()?;
    let mut changes = stream::select_all(watches);
    let mut interrupted = std::pin::pin!(phaseloop::signal::ctrl_c());
    loop {
        let mut child = command.spawn().map_err(|error| {
            io::Error::other(format!("cannot run {:?}: {error}", command.as_std().get_program()))
        })?;
        // `wait` and `try_next` lose nothing when the other branch wins.
        let change = loop {
            tokio::select! {
                status = child.wait(), if child.id().is_some() => eprintln!("[{}]", status?),
                change = changes.try_next() => break change?.expect("a watch never ends"),
                result = &mut interrupted => return result,
            }
        };
        eprintln!("[{:?}: {}]", change.kind, change.path.display());
        child.kill().await?;
        let settle = async { while timeout(QUIET, changes.try_next()).await.is_ok() {} };
        // A file that never stops changing must not put the command off for ever.
        let _ = timeout(10 * QUIET, settle).await;
    }
}

#[cfg(not(unix))]
fn main() {
    eprintln!("this example needs Unix");
}
