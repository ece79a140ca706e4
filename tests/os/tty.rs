use std::fs::File;
use std::io::Write;

use phaseloop::prelude::*;
use phaseloop::tty::{Size, Tty};
use rustix::termios::{self, LocalModes, Winsize};

use crate::support::*;

fn is_raw(terminal: impl std::os::fd::AsFd) -> bool {
    !termios::tcgetattr(terminal).unwrap().local_modes.contains(LocalModes::ICANON)
}

fn raw(terminal: impl std::os::fd::AsFd) -> Tty {
    let mut tty = Tty::new(terminal).unwrap();
    tty.set_raw(true).unwrap();
    assert!(is_raw(&tty));
    tty
}

#[test]
fn talks_on_both_sides_of_a_pty() {
    isolated(|| {
        let (master, terminal) = open_pty();
        let size = Winsize { ws_row: 24, ws_col: 132, ws_xpixel: 0, ws_ypixel: 0 };
        termios::tcsetwinsize(&master, size).unwrap();
        run(async {
            let (mut outer, mut inner) = (Tty::new(&master)?, raw(&terminal));
            assert_eq!(inner.size()?, Size { columns: 132, rows: 24 });
            assert!(is_blocking(&master) && is_blocking(&terminal));

            // No line's end is needed, nothing is echoed, and Ctrl-C is a byte.
            outer.write_all(b"k\x03").await?;
            let mut keys = [0; 2];
            in_poll(inner.read_exact(&mut keys)).await?;
            assert_eq!(&keys, b"k\x03");
            inner.write_all(b"bye\n").await?;
            in_poll(inner.flush()).await?;

            drop((inner, terminal));
            let mut screen = String::new();
            outer.read_to_string(&mut screen).await?;
            assert_eq!(screen, "bye\r\n");
            Ok(())
        });
    });
}

#[test]
fn holds_the_loop_only_while_awaited() {
    isolated(|| {
        let (mut master, terminal) = open_pty();
        let never = || {
            let mut tty = Tty::new(&terminal).unwrap();
            async move { tty.read(&mut [0]).await }
        };
        check_holds(never);
        let mut tty = check_lets_go(async { Tty::new(&terminal).unwrap() });
        master.write_all(b"line\n").unwrap();
        assert_eq!(run(tty.read(&mut [0; 9])), 5);
    });
}

#[test]
fn the_mode_comes_back_with_the_last_raw_handle() {
    isolated(|| {
        let [(master, terminal), (other_master, other)] = [open_pty(), open_pty()];
        let (first, mut second, elsewhere) = (raw(&terminal), raw(&master), raw(&other_master));
        drop(first);
        assert!(is_raw(&terminal));
        second.set_raw(false).unwrap();
        assert!(!is_raw(&terminal) && is_raw(&other));
        drop(elsewhere);
        assert!(!is_raw(&other));
    });
}

#[test]
fn the_mode_comes_back_after_a_panic_or_an_exit() {
    let mut command = child_running(|| {
        phaseloop::run(async {
            let failed = phaseloop::spawn(async {
                let _tty = raw(std::io::stdin());
                panic!("in a task");
            });
            assert!(failed.await.is_err() && !is_raw(std::io::stdin()));
            std::mem::forget(raw(std::io::stdin()));
            if std::env::var_os("EXIT").is_some() {
                std::process::exit(FINISHED);
            }
            panic!("in main");
        });
    });
    let (_master, terminal) = open_pty();
    let output = command.stdin(terminal.try_clone().unwrap()).output().unwrap();
    assert!(String::from_utf8_lossy(&output.stderr).contains("in main"));
    assert!(!is_raw(&terminal));
    finish(command.env("EXIT", "1").spawn().unwrap());
    assert!(!is_raw(&terminal));
}

#[test]
fn bad_input_is_an_error() {
    let error = Tty::new(File::open("/dev/null").unwrap()).unwrap_err();
    assert!(error.to_string().ends_with("is not a terminal"));
}
