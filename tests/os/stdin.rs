use std::io::{Read, Seek, Write};
use std::os::fd::OwnedFd;
use std::os::unix::net::UnixStream;
use std::process::Stdio;

use phaseloop::io::stdin;
use phaseloop::prelude::*;

use crate::support::*;

#[test]
fn reads_a_pipe_a_socket_a_file_a_terminal_and_null() {
    let mut command = child_running(|| {
        run(async {
            abandon(stdin().read(&mut [0; 4])).await;
            let (mut input, mut byte) = (stdin(), [0]);
            // From a file, the pool may have fetched the first read's bytes by now.
            let mut early = [0; 5];
            if let std::task::Poll::Ready(count) = futures::poll!(input.read(&mut early)) {
                eprint!("{}", String::from_utf8_lossy(&early[..count?]));
            }
            while input.read(&mut byte).await? == 1 {
                eprint!("{}", char::from(byte[0]));
                input = stdin();
            }
            assert!(is_blocking(input));
            Ok(())
        });
    });
    let text = "first\nsecond\n";
    let mut echo = |input: OwnedFd| finish(command.stdin(input).spawn().unwrap());

    let (reader, mut writer) = std::io::pipe().unwrap();
    writer.write_all(text.as_bytes()).map(|()| drop(writer)).unwrap();
    assert_eq!(echo(reader.into()), text);

    let (reader, mut writer) = UnixStream::pair().unwrap();
    writer.write_all(text.as_bytes()).map(|()| drop(writer)).unwrap();
    assert_eq!(echo(reader.into()), text);

    let mut file = tempfile::tempfile().unwrap();
    file.write_all(text.as_bytes()).and_then(|()| file.rewind()).unwrap();
    assert_eq!(echo(file.into()), text);

    let (mut master, terminal) = open_pty();
    write!(master, "{text}\x04").unwrap();
    assert_eq!(echo(terminal.into()), text);

    assert_eq!(echo(std::fs::File::open("/dev/null").unwrap().into()), "");
}

#[test]
fn a_large_file_arrives_whole_however_many_reads_are_abandoned() {
    let data = noise(1 << 20);
    let mut command = child_running(|| {
        run(async {
            let (mut all, mut buffer) = (Vec::<u8>::new(), vec![0; 20_000]);
            std::io::stdin().take(10).read_to_end(&mut all)?;
            loop {
                let mut input = stdin();
                match futures::poll!(input.read(&mut buffer)) {
                    std::task::Poll::Ready(count) => all.extend(&buffer[..count?]),
                    std::task::Poll::Pending => match stdin().read(&mut buffer[..7_000]).await? {
                        0 => break,
                        count => all.extend(&buffer[..count]),
                    },
                }
            }
            assert!(all == data);
            Ok(())
        });
    });
    let mut file = tempfile::tempfile().unwrap();
    file.write_all(&data).and_then(|()| file.rewind()).unwrap();
    finish(command.stdin(file).spawn().unwrap());
}

#[test]
fn an_abandoned_read_takes_nothing_and_does_not_delay_exit() {
    let mut command = child_running(|| {
        let never = || async { stdin().read(&mut [0]).await };
        check_holds(never);
        check_lets_go(abandon(never()));

        eprint!("?");
        let mut first = [0; 2];
        run(in_poll(stdin().read_exact(&mut first)));
        let mut rest = String::new();
        std::io::stdin().read_line(&mut rest).unwrap();
        assert_eq!((&first, &*rest), (b"ab", "cd\n"));
        phaseloop::block_on(async { drop(phaseloop::spawn(never())) });
    });
    let (pipe, (master, terminal)) = (std::io::pipe().unwrap(), open_pty());
    let inputs: [(Stdio, Box<dyn Write>); 2] =
        [(pipe.0.into(), Box::new(pipe.1)), (terminal.into(), Box::new(master))];
    for (input, mut writer) in inputs {
        let mut child = command.stdin(input).spawn().unwrap();
        child.stderr.as_mut().unwrap().read_exact(&mut [0]).unwrap();
        writer.write_all(b"abcd\n").unwrap();
        finish(child);
    }
}

#[test]
fn a_timeout_that_is_polled_late_reads_all_that_has_arrived() {
    isolated(|| {
        let (reader, mut writer) = std::io::pipe().unwrap();
        redirect(reader, 0);
        std::io::Write::write_all(&mut writer, &[0; 8000]).unwrap();
        let read = async {
            let mut input = phaseloop::io::stdin();
            for _ in 0..8000 {
                input.read_exact(&mut [0]).await.unwrap();
            }
        };
        phaseloop::block_on(async {
            let limit = std::time::Duration::from_millis(1);
            let timed = phaseloop::time::timeout(limit, read);
            phaseloop::time::sleep(limit * 5).await;
            phaseloop::time::sleep(limit).await;
            timed.await.unwrap();
        });
    });
}
