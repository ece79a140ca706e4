//! Which writes stay apart, what they cost, and that none holds an exit without a reader.

use std::cell::Cell;
use std::future::poll_fn;
use std::io::{ErrorKind, Read, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::{UnixDatagram, UnixStream};
use std::pin::pin;
use std::rc::Rc;

use phaseloop::fs::File;
use phaseloop::io::{stderr, stdout};
use phaseloop::prelude::*;
use phaseloop::tty::Tty;

use crate::support::*;

/// Has `pieces` accepted as one batch, and written.
fn write_as_one_batch(output: impl Into<OwnedFd>, pieces: &[&[u8]]) {
    let (mut file, (event_loop, release)) = (File::from(output.into()), with_blocked_pool());
    event_loop.block_on(async {
        for piece in pieces {
            file.write_all(piece).await.unwrap();
        }
        drop(release);
        file.flush().await.unwrap();
    });
}

/// How many system calls this process has written with.
#[cfg(target_os = "linux")]
fn write_calls() -> usize {
    let text = std::fs::read_to_string("/proc/self/io").unwrap();
    text.lines().find_map(|line| line.strip_prefix("syscw: ")).unwrap().parse().unwrap()
}

#[test]
fn each_write_is_one_packet() {
    let pieces: [&[u8]; 3] = [b"one", b"two\n", b"three"];
    let (reader, writer) = UnixDatagram::pair().unwrap();
    #[allow(unused_mut, reason = "only Linux has more")]
    let mut channels = vec![(OwnedFd::from(reader), OwnedFd::from(writer))];
    #[cfg(target_os = "linux")]
    {
        use rustix::net::{AddressFamily, SocketFlags, SocketType, socketpair};
        use rustix::pipe::{PipeFlags, pipe_with};
        let (family, kind) = (AddressFamily::UNIX, SocketType::SEQPACKET);
        channels.push(socketpair(family, kind, SocketFlags::CLOEXEC, None).unwrap());
        channels.push(pipe_with(PipeFlags::DIRECT | PipeFlags::CLOEXEC).unwrap());
    }
    for (reader, writer) in channels {
        write_as_one_batch(writer, &pieces);
        for piece in pieces {
            let mut packet = [0; 64];
            let count = rustix::io::read(&reader, &mut packet).unwrap();
            assert_eq!(&packet[..count], piece);
        }
    }
}

#[cfg(target_os = "linux")]
#[test]
fn each_write_to_proc_is_one_value() {
    isolated(|| {
        let name = std::fs::File::options().write(true).open("/proc/self/comm").unwrap();
        write_as_one_batch(name, &[b"first", b"second"]);
        assert_eq!(std::fs::read_to_string("/proc/self/comm").unwrap(), "second\n");
    });
}

#[cfg(target_os = "linux")]
#[test]
fn writes_merge_freely_on_a_disk_and_only_up_to_pipe_buf_on_a_pipe() {
    isolated(|| {
        let lines = [&[b'x'; 100][..]; 400];
        let before = write_calls();
        write_as_one_batch(tempfile::tempfile().unwrap(), &lines);
        let on_disk = write_calls() - before;
        let (_reader, writer) = std::io::pipe().unwrap();
        write_as_one_batch(writer, &lines);
        // Forty whole lines fit in 4,096 bytes.
        assert_eq!([on_disk, write_calls() - before - on_disk], [1, 10]);
    });
}

#[test]
fn clones_keep_their_order_and_one_reads_while_another_is_stuck() {
    let path = tempfile::NamedTempFile::new().unwrap();
    run(async {
        let mut first = File::create(&path).await?;
        let mut second = first.try_clone().await?;
        for _ in 0..100 {
            first.write_all(b"a").await?;
            second.write_all(b"b").await?;
        }
        first.sync_data().await?;
        assert_eq!(std::fs::read(&path)?, b"ab".repeat(100));

        let (ours, mut theirs) = UnixStream::pair()?;
        let mut writer = File::from(OwnedFd::from(ours));
        let mut reader = writer.try_clone().await?;
        writer.write_all(&noise(2 << 20)).await?;
        theirs.write_all(b"!")?;
        assert_eq!(reader.read(&mut [0]).await?, 1);
        drop(theirs);
        assert!(writer.flush().await.is_err());
        Ok(())
    });
}

#[test]
fn a_crowd_of_writers_is_woken_once_each_and_queues_little() {
    const TASKS: usize = 2000;
    isolated(|| {
        let (mut reader, writer) = std::io::pipe().unwrap();
        redirect(writer, 1);
        let reading = std::thread::spawn(move || reader.read_exact(&mut vec![0; TASKS * 1000]));
        let (polls, accepted) = (Rc::new(Cell::new(0)), Rc::new(Cell::new(0)));
        let (event_loop, release) = with_blocked_pool();
        event_loop.run(async {
            for _ in 0..TASKS {
                let (polls, accepted) = (polls.clone(), accepted.clone());
                phaseloop::spawn(async move {
                    let mut write = pin!(async { stdout().write_all(&[b'x'; 1000]).await });
                    let counted = poll_fn(|cx| {
                        polls.set(polls.get() + 1);
                        write.as_mut().poll(cx)
                    });
                    counted.await.unwrap();
                    accepted.set(accepted.get() + 1);
                });
            }
            phaseloop::yield_now().await;
            assert!(accepted.get() < 100);
            drop(release);
        });
        reading.join().unwrap().unwrap();
        assert!(polls.get() <= 3 * TASKS, "{} polls", polls.get());
    });
}

#[test]
fn writers_that_gave_up_do_not_strand_those_behind_them() {
    let event_loop = phaseloop::Builder::new().pool_threads(1).build().unwrap();
    let first = File::from(tempfile::tempfile().unwrap());
    let mut files = Vec::from_iter((0..8).map(|_| event_loop.block_on(first.try_clone()).unwrap()));
    event_loop.block_on(async {
        let (release, released) = std::sync::mpsc::channel::<()>();
        phaseloop::spawn_blocking(move || released.recv());
        let (block, mut last) = (vec![0; 64 << 10], files.pop().unwrap());
        last.write_all(&block).await.unwrap();
        for file in &mut files {
            abandon(file.write(&block)).await;
        }
        let mut write = pin!(last.write_all(b"x"));
        assert!(futures::poll!(&mut write).is_pending());
        drop(release);
        phaseloop::time::timeout(PATIENCE, write).await.unwrap().unwrap();
    });
}

#[test]
fn a_program_that_keeps_stds_locks_can_flush_and_end() {
    for is_other_thread in [false, true] {
        let mut command = child_running(|| {
            redirect(std::io::stderr(), 1);
            let keep = || std::mem::forget((std::io::stdout().lock(), std::io::stderr().lock()));
            match std::env::var("OTHER").unwrap().parse().unwrap() {
                true => std::thread::spawn(keep).join().unwrap(),
                false => keep(),
            }
            run(async {
                stdout().write_all(b"flushed ").await?;
                stdout().flush().await?;
                stderr().write_all(b"closed ").await
            });
            let (event_loop, _release) = with_blocked_pool();
            event_loop.block_on(stdout().write_all(b"exited")).unwrap();
            std::process::exit(FINISHED);
        });
        let child = command.env("OTHER", is_other_thread.to_string()).spawn().unwrap();
        assert_eq!(finish(child), "flushed closed exited");
    }
}

#[test]
fn a_pty_whose_reader_leaves_fails_the_write() {
    isolated(|| {
        let (master, terminal) = open_pty();
        let mut inner = Tty::new(terminal).unwrap();
        inner.set_raw(true).unwrap();
        run(async {
            let (mut tty, mut file) = (Tty::new(&master)?, File::from(master));
            tty.write_all(&noise(1 << 20)).await?;
            file.write_all(&noise(1 << 20)).await?;
            inner.read_exact(&mut vec![0; 100 << 10]).await?;
            // Dropping would end raw mode, in which alone a terminal pushes back.
            let _raw = Tty::new(&file).and_then(|mut raw| raw.set_raw(true).map(|()| raw))?;
            drop(inner);
            for error in [tty.flush().await.unwrap_err(), file.flush().await.unwrap_err()] {
                assert!(error.kind() == ErrorKind::BrokenPipe || cfg!(not(target_os = "linux")));
            }
            Ok(())
        });
    });
}

#[cfg(target_os = "linux")]
#[test]
fn a_dropped_pty_does_not_wait_for_a_child_that_waits_to_be_read() {
    let stderr = isolated(|| {
        let (master, terminal) = open_pty();
        let mut tty = Tty::new(&master).unwrap();
        // Leaked, so that the terminal stays raw.
        Box::leak(Box::new(Tty::new(master).unwrap())).set_raw(true).unwrap();
        let (input, output) = (terminal.try_clone().unwrap(), terminal);
        let mut echo =
            std::process::Command::new("cat").stdin(input).stdout(output).spawn().unwrap();
        run(async move { tty.write_all(&noise(1 << 20)).await });
        echo.kill().and_then(|()| echo.wait()).unwrap();
    });
    assert!(stderr.contains("is waiting for this process"), "{stderr}");
}

#[test]
fn an_exit_does_not_wait_for_itself_to_read() {
    let stderr = isolated(|| {
        let (_reader, writer) = std::io::pipe().unwrap();
        run(async {
            File::from(OwnedFd::from(writer)).write_all(&noise(1 << 20)).await?;
            std::process::exit(FINISHED)
        })
    });
    assert!(stderr.contains("waits for this process to read"), "{stderr}");
}

#[test]
fn stdout_and_stderr_keep_their_order_when_they_are_one() {
    let text = String::from_iter((0..3000).map(|number| format!("{number},")));
    let mut command = child_running(|| {
        redirect(std::io::stdin(), 1);
        redirect(std::io::stdin(), 2);
        run(async {
            let (mut output, mut errors) = (stdout(), stderr());
            for pair in text.as_bytes().chunks(10) {
                let (first, second) = pair.split_at(pair.len() / 2);
                output.write_all(first).await?;
                errors.write_all(second).await?;
            }
            Ok(())
        });
    });
    let ((pipe, pipe_end), (pty, pty_end)) = (std::io::pipe().unwrap(), open_pty());
    let file = tempfile::NamedTempFile::new().unwrap();
    let places: [(OwnedFd, OwnedFd); 3] = [
        (pipe.into(), pipe_end.into()),
        (pty.into(), pty_end.into()),
        (file.reopen().unwrap().into(), file.reopen().unwrap().into()),
    ];
    for (reader, writer) in places {
        let child = command.stdin(writer).spawn().unwrap();
        command.stdin(std::process::Stdio::null());
        let (mut reader, mut bytes) = (std::fs::File::from(reader), Vec::new());
        // A pty fails at its end, and a file is whole only once the child has ended.
        let _ = reader.read_to_end(&mut bytes);
        finish(child);
        let _ = reader.read_to_end(&mut bytes);
        assert!(bytes == text.as_bytes());
    }
}

#[test]
fn a_stalled_stdout_does_not_hold_up_stderr() {
    let said = isolated(|| {
        let (_reader, writer) = std::io::pipe().unwrap();
        redirect(writer, 1);
        let event_loop = phaseloop::Builder::new().build().unwrap();
        event_loop.block_on(async {
            stdout().write_all(&noise(1 << 20)).await.unwrap();
            stderr().write_all(b"heard").await.unwrap();
            stderr().flush().await.unwrap();
        });
        std::mem::forget(event_loop);
    });
    assert_eq!(said, "heard");
}

#[cfg(feature = "net")]
#[test]
fn an_exit_does_not_wait_for_its_own_end_of_a_socket() {
    let stderr = isolated(|| {
        let listener = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
        let tcp = std::net::TcpStream::connect(listener.local_addr().unwrap()).unwrap();
        rustix::net::sockopt::set_socket_send_buffer_size(&tcp, 4096).unwrap();
        let (_accepted, (_reader, unix)) = (listener.accept(), UnixStream::pair().unwrap());
        run(async {
            for writer in [OwnedFd::from(tcp), unix.into()] {
                File::from(writer).write_all(&vec![0; 2 << 20]).await?;
            }
            std::process::exit(FINISHED)
        })
    });
    assert_eq!(stderr.matches("waits for this process to read").count(), 2, "{stderr}");
}
