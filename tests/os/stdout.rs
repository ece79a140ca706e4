use std::io::{ErrorKind, Read};
use std::os::fd::OwnedFd;
use std::process::{Child, Command, Stdio};
use std::time::Duration;

use phaseloop::io::{stderr, stdout};
use phaseloop::prelude::*;

use crate::support::*;

/// The test harness writes to stdout, so the stream to test comes in as stdin and is moved over.
fn writing(scenario: impl FnOnce()) -> Command {
    child_running(|| {
        redirect(std::io::stdin(), 1);
        scenario();
    })
}

fn start(command: &mut Command, output: impl Into<OwnedFd>) -> Child {
    let child = command.stdin(output.into()).spawn().unwrap();
    command.stdin(Stdio::null());
    child
}

/// A pty's master fails at the end, where a pipe reads nothing.
fn collect(
    command: &mut Command,
    (mut reader, writer): (impl Read, impl Into<OwnedFd>),
) -> Vec<u8> {
    let (child, mut bytes) = (start(command, writer), Vec::new());
    let _ = reader.read_to_end(&mut bytes);
    assert_eq!(finish(child), "");
    bytes
}

fn through_pipe(scenario: impl FnOnce()) -> Vec<u8> {
    collect(&mut writing(scenario), std::io::pipe().unwrap())
}

#[test]
fn handles_interleave_in_order_on_a_pipe_a_file_a_terminal_and_null() {
    let text = String::from_iter((0..40_000).map(|number| format!("{number},")));
    let mut command = writing(|| {
        let was_blocking = is_blocking(stdout());
        phaseloop::block_on(async {
            let mut handles = [stdout(), stdout()];
            for (index, piece) in text.as_bytes().chunks(37).enumerate() {
                match handles.get_mut(index % 3) {
                    Some(handle) => handle.write_all(piece).await.unwrap(),
                    None => stdout().write_all(piece).await.unwrap(),
                }
            }
            phaseloop::spawn(async move {
                let _kept = handles;
                std::future::pending::<()>().await;
            });
        });
        assert_eq!(is_blocking(stdout()), was_blocking);
    });
    assert!(collect(&mut command, std::io::pipe().unwrap()) == text.as_bytes());
    assert!(collect(&mut command, open_pty()) == text.as_bytes());

    let left_non_blocking = std::io::pipe().unwrap();
    rustix::io::ioctl_fionbio(&left_non_blocking.1, true).unwrap();
    assert!(collect(&mut command, left_non_blocking) == text.as_bytes());

    let file = tempfile::NamedTempFile::new().unwrap();
    finish(start(&mut command, file.reopen().unwrap()));
    assert!(std::fs::read(&file).unwrap() == text.as_bytes());

    let null = std::fs::File::options().write(true).open("/dev/null").unwrap();
    assert_eq!(finish(start(&mut command, null)), "");
}

#[test]
fn loops_on_several_threads_do_not_split_each_others_lines() {
    let output = through_pipe(|| {
        std::thread::scope(|scope| {
            for thread in 0..4 {
                scope.spawn(move || {
                    run(async {
                        for number in 0..3000 {
                            stdout()
                                .write_all(format!("{thread} {number:40}\n").as_bytes())
                                .await?;
                        }
                        Ok(())
                    });
                });
            }
        });
    });
    let mut next = [0; 4];
    for line in String::from_utf8(output).unwrap().lines() {
        let thread: usize = line[..1].parse().unwrap();
        assert_eq!(line, format!("{thread} {:40}", next[thread]));
        next[thread] += 1;
    }
    assert_eq!(next, [3000; 4]);
}

#[test]
fn a_loop_writes_its_bytes_though_anothers_pool_is_stuck() {
    let output = through_pipe(|| {
        let stuck = with_blocked_pool();
        stuck.0.block_on(stdout().write_all(b"one ")).unwrap();
        run(stdout().write_all(b"two"));
        std::mem::forget(stuck);
    });
    assert_eq!(output, b"one two");
}

#[test]
fn any_handle_flushes_all_and_resumes_in_poll() {
    let output = through_pipe(|| {
        run(async {
            print!("a");
            stdout().write_all(b"b").await?;
            in_poll(stdout().flush()).await?;
            print!("c");
            in_poll(stdout().flush()).await?;
            // SAFETY: it takes no pointers.
            unsafe { libc::_exit(FINISHED) }
        })
    });
    assert_eq!(output, b"abc");
}

#[test]
fn process_exit_loses_nothing() {
    let stderr = isolated(|| {
        let (event_loop, _release) = with_blocked_pool();
        event_loop.block_on(async {
            let mut file = phaseloop::fs::File::from(
                std::os::fd::AsFd::as_fd(&stderr()).try_clone_to_owned().unwrap(),
            );
            stderr().write_all(b"stream ").await.unwrap();
            file.write_all(b"file").await.unwrap();
            std::process::exit(FINISHED);
        });
    });
    assert_eq!(stderr, "stream file");
}

#[test]
fn a_reader_that_stalls_pushes_back_and_timers_go_on() {
    let mut command = writing(|| {
        run(async {
            let (mut output, mut accepted) = (stdout(), 0);
            let wait = Duration::from_millis(50);
            while phaseloop::time::timeout(wait, output.write_all(&[0; 4096])).await.is_ok() {
                accepted += 4096;
                assert!(accepted < 4 << 20);
            }
            eprint!("!{accepted}");
            Ok(())
        });
    });
    let (mut reader, writer) = std::io::pipe().unwrap();
    let mut child = start(&mut command, writer);
    child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
    let count = reader.read_to_end(&mut Vec::new()).unwrap();
    assert!(finish(child).starts_with(&count.to_string()));
}

#[test]
fn a_failure_goes_to_the_next_call_or_else_to_stderr() {
    let mut command = writing(|| {
        // Made here, where no other test's child can inherit the reading end for a moment.
        let (_, broken) = std::io::pipe().unwrap();
        redirect(broken, 1);
        run(async {
            let mut own = stdout();
            own.write_all(b"x\n").await?;
            assert_eq!(own.flush().await.unwrap_err().kind(), ErrorKind::BrokenPipe);
            // Each of these handles is gone by the time its write fails.
            while stdout().write_all(b"x\n").await.is_ok() {}
            eprint!("taken twice; ");
            stdout().write_all(b"x\n").await
        });
        std::process::exit(FINISHED);
    });
    let stderr = finish(command.spawn().unwrap());
    assert!(stderr.starts_with("taken twice; phaseloop: a write to stdout"), "{stderr}");
    assert!(stderr.contains("Broken pipe") && stderr.lines().count() == 1, "{stderr}");
}
