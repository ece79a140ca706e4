use std::io::ErrorKind;
use std::os::unix::process::ExitStatusExt;
use std::process::Stdio;
use std::time::Duration;

use phaseloop::prelude::*;
use phaseloop::process::{Child, Command};
use phaseloop::time::timeout;

use crate::forks::in_fork;
use crate::support::*;

fn shell(script: &str) -> Command {
    let mut command = Command::new("sh");
    command.args(["-c", script]).stdin(Stdio::piped()).stdout(Stdio::piped());
    command
}

fn sleeper() -> Child {
    shell("exec sleep 100").kill_on_drop(true).spawn().unwrap()
}

/// A zombie still exists.
fn exists(id: u32) -> bool {
    // SAFETY: it takes no pointers, and signal zero is not sent.
    unsafe { libc::kill(id as i32, 0) == 0 }
}

/// Zeroing it after each wait takes quadratic time.
#[test]
fn reading_to_the_end_leaves_spare_capacity_alone() {
    phaseloop::run(async {
        let mut bytes = vec![7; 1 << 20];
        bytes.truncate(1);
        let mut child = shell("head -c 300000 /dev/zero").spawn().unwrap();
        let count = child.stdout.take().unwrap().read_to_end(&mut bytes).await.unwrap();
        assert_eq!((count, bytes.len(), bytes[0], bytes[300_000]), (300_000, 300_001, 7, 0));
        // SAFETY: the whole capacity was initialised above, and the vector has not moved.
        assert_eq!(unsafe { bytes.spare_capacity_mut().last().unwrap().assume_init() }, 7);
    });
}

#[test]
fn reading_to_a_string_appends_only_text() {
    phaseloop::run(async {
        let mut text = String::from("a");
        let stdout = |script| shell(script).spawn().unwrap().stdout.take().unwrap();
        assert_eq!(stdout("printf bc").read_to_string(&mut text).await.unwrap(), 2);
        let error = stdout(r"printf 'd\377'").read_to_string(&mut text).await.unwrap_err();
        assert_eq!((error.kind(), &*text), (ErrorKind::InvalidData, "abc"));
    });
}

#[test]
fn output_and_exit_land_in_poll() {
    run(async {
        let mut child = shell("read line; echo $line; read line; exit 3").spawn()?;
        let (mut input, mut output) = (child.stdin.take().unwrap(), child.stdout.take().unwrap());
        let mut line = [0; 3];
        let (read, written) = futures::join!(in_poll(output.read_exact(&mut line)), async {
            phaseloop::yield_now().await;
            input.write_all(b"hi\n").await
        });
        read.and(written)?;
        assert_eq!(&line, b"hi\n");
        assert_eq!(child.try_wait()?, None);

        input.close().await?;
        assert_eq!(input.write(b"x").await.unwrap_err().kind(), ErrorKind::BrokenPipe);
        assert_eq!(in_poll(child.wait()).await?.code(), Some(3));
        assert_eq!((child.id(), child.wait().await?.code()), (None, Some(3)));
        child.kill().await?;

        // Also for a child that ended before it was awaited.
        let mut early = shell("exit 5").spawn()?;
        early.stdout.take().unwrap().read_to_end(&mut Vec::new()).await?;
        std::thread::sleep(Duration::from_millis(20));
        assert_eq!(in_poll(early.wait()).await?.code(), Some(5));
        Ok(())
    });
}

#[test]
fn holds_the_loop_only_while_awaited() {
    check_holds(|| async { sleeper().wait().await });
    check_holds(|| async { sleeper().stdout.as_mut().unwrap().read(&mut [0]).await });

    let mut child = sleeper();
    check_lets_go(abandon(child.wait()));
    child.start_kill().unwrap();
    assert_eq!(run(child.wait()).signal(), Some(libc::SIGKILL));
}

#[test]
fn a_paused_clock_waits_for_a_child_and_its_output() {
    paused().block_on(async {
        let limit = Duration::from_secs(30);
        assert!(timeout(limit, shell("sleep 0.02").status()).await.unwrap().unwrap().success());
        let output = timeout(limit, shell("sleep 0.02; echo late").output()).await;
        assert_eq!(output.unwrap().unwrap().stdout, b"late\n");
        assert!(timeout(Duration::from_millis(20), sleeper().wait()).await.is_err());
    });
}

#[test]
fn large_streams_do_not_deadlock() {
    let data = noise(1 << 20);
    run(async {
        let mut first = shell("cat").spawn()?;
        let between: Stdio = first.stdout.take().unwrap().try_into()?;
        let second = shell("head -c 300000 /dev/zero >&2; cat").stdin(between).output();
        let mut input = first.stdin.take().unwrap();
        let feed = async { input.write_all(&data).await.and(input.close().await) };
        let (output, ()) = futures::try_join!(second, feed)?;
        assert!(output.stdout == data && output.stderr.len() == 300_000);
        assert!(first.wait().await?.success());
        Ok(())
    });
}

#[test]
fn a_busy_descriptor_in_the_same_select_cannot_hide_the_exit() {
    run(async {
        let (reader, mut writer) = std::io::pipe()?;
        std::io::Write::write_all(&mut writer, b"x")?;
        let busy = phaseloop::io::Async::new(reader)?;
        let mut child = shell("sleep 0.02").spawn()?;
        loop {
            tokio::select! {
                biased;
                ready = busy.readable() => ready?,
                status = child.wait() => return status.map(drop),
            }
        }
    });
}

#[test]
fn each_of_many_children_keeps_its_status() {
    run(async {
        let mut by_std = std::process::Command::new("sh").args(["-c", "exit 77"]).spawn()?;
        drop(shell("exit 0").spawn()?);
        let all = (0..40).map(|code| shell(&format!("exit {code}")).status());
        let statuses = futures::future::try_join_all(all).await?;
        assert!(statuses.iter().map(|status| status.code().unwrap()).eq(0..40));
        assert_eq!(by_std.wait()?.code(), Some(77));
        Ok(())
    });
}

#[test]
fn dropped_children_leave_no_zombies() {
    // Alone, so that nothing that another test does can reap them.
    isolated(|| {
        let killed = run(async { Ok(sleeper().id().unwrap()) });
        eventually(|| !exists(killed));

        let (id, input) = run(phaseloop::unref(async {
            let mut child = shell("read line").spawn()?;
            let input = child.stdin.take();
            abandon(child.wait()).await;
            Ok((child.id().unwrap(), input))
        }));
        // It outlives its loop, and no other is ever made.
        assert!(exists(id));
        drop(input);
        eventually(|| !exists(id));
    });
}

#[test]
fn settings_reach_the_child() {
    let folder = tempfile::tempdir().unwrap();
    let mut command = shell("echo $0 $A $B; pwd -P");
    command.arg0("name").envs([("A", "a"), ("B", "b")]).env_remove("B").current_dir(&folder);
    // SAFETY: `write` is async-signal-safe.
    unsafe { command.pre_exec(|| Ok(_ = libc::write(1, b"> ".as_ptr().cast(), 2))) };
    let expected = format!("> name a\n{}\n", folder.path().canonicalize().unwrap().display());
    assert_eq!(run(command.output()).stdout, expected.as_bytes());
}

#[test]
fn bad_input_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    run(async {
        let missing = folder.path().join("missing");
        assert_eq!(Command::new(&missing).status().await.unwrap_err().kind(), ErrorKind::NotFound);
        assert_eq!(Command::new("a\0b").spawn().unwrap_err().kind(), ErrorKind::InvalidInput);
        assert!(Command::new(folder.path()).output().await.is_err());
        assert!(shell("true").current_dir(&missing).spawn().is_err());
        Ok(())
    });
}

#[test]
fn a_status_that_the_system_threw_away_is_an_error_and_no_hang() {
    isolated(|| {
        // SAFETY: it takes no pointers.
        unsafe { libc::signal(libc::SIGCHLD, libc::SIG_IGN) };
        let error = phaseloop::run(shell("sleep 0.02").status()).unwrap_err();
        assert_eq!(error.raw_os_error(), Some(libc::ECHILD));
    });
}

#[test]
fn output_collects_only_the_streams_that_were_not_set() {
    const SCRIPT: [&str; 2] = ["-c", "echo out; echo err >&2"];
    let collected = |command: &mut Command| {
        let output = run(command.output());
        String::from_utf8([output.stdout, output.stderr].concat()).unwrap()
    };
    let mut command = Command::new("sh");
    // The argument looks like the description of a stream.
    command.args(SCRIPT).arg("\n    stdout: Some(");
    assert_eq!([collected(&mut command), collected(&mut command)], ["out\nerr\n"; 2]);
    command.as_std_mut().stdout(Stdio::null());
    assert_eq!(collected(&mut command), "err\n");
    let file = tempfile::NamedTempFile::new().unwrap();
    assert_eq!(collected(command.stdout(Stdio::piped()).stderr(file.reopen().unwrap())), "out\n");
    assert_eq!(std::fs::read(file).unwrap(), b"err\n");

    let mut by_std = std::process::Command::new("sh");
    by_std.args(SCRIPT).stderr(Stdio::null());
    assert_eq!(collected(&mut by_std.into()), "out\n");

    let mut reused = Command::new("true");
    collected(&mut reused);
    let child = reused.spawn().unwrap();
    assert!(child.stdout.is_none() && child.stderr.is_none());
}

#[test]
fn a_forked_process_has_children_of_its_own_and_leaves_its_parents_alone() {
    isolated(|| {
        let start = async { shell("read line; exit 3").kill_on_drop(true).spawn().unwrap() };
        let mut ours = Some(phaseloop::block_on(start));
        in_fork(|| {
            let error = phaseloop::block_on(ours.take().unwrap().wait()).unwrap_err();
            assert_eq!(error.raw_os_error(), Some(libc::ECHILD));
            assert_eq!(run(shell("exit 4").status()).code(), Some(4));
        });
        assert_eq!(run(ours.unwrap().wait()).code(), Some(3));
    });
}

#[test]
#[cfg(target_os = "linux")]
fn the_loop_sleeps_while_a_tracer_holds_back_the_end_of_a_child() {
    use std::io::{Read, Write};

    isolated(|| {
        let mut command = shell("read line; exit 3");
        // SAFETY: `prctl` is one system call. It lets a sibling trace the child.
        unsafe {
            command.pre_exec(|| Ok(_ = libc::prctl(libc::PR_SET_PTRACER, libc::PR_SET_PTRACER_ANY)))
        };
        let mut child = command.spawn().unwrap();
        let (id, (mut ours, mut theirs)) =
            (child.id().unwrap(), std::os::unix::net::UnixStream::pair().unwrap());
        std::thread::scope(|scope| {
            scope.spawn(|| {
                in_fork(|| {
                    // SAFETY: this request takes no pointers.
                    let outcome = unsafe { libc::ptrace(libc::PTRACE_SEIZE, id, 0_usize, 0_usize) };
                    theirs.write_all(&[u8::from(outcome == 0)]).unwrap();
                    theirs.read_exact(&mut [0]).unwrap();
                });
            });
            let mut is_traced = [0];
            ours.read_exact(&mut is_traced).unwrap();
            let mut polls = 0;
            let status = run(async {
                // Closing the input would not do, since the tracer has a copy.
                child.stdin.as_mut().unwrap().write_all(b"\n").await?;
                let mut end = std::pin::pin!(child.wait());
                let counted = std::future::poll_fn(|cx| {
                    polls += 1;
                    end.as_mut().poll(cx)
                });
                let early = timeout(Duration::from_millis(200), counted).await;
                ours.write_all(&[0])?;
                // Some sandboxes forbid tracing.
                assert!(early.is_err() || is_traced == [0]);
                if let Ok(status) = early { status } else { end.await }
            });
            assert!(status.code() == Some(3) && polls < 10, "{status} after {polls} polls");
        });
    });
}
