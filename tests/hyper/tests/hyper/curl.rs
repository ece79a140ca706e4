//! Real curl, which must be installed, against our server.

use std::process::Command;

use phaseloop::{block_on, spawn_blocking};

use crate::app::*;

pub(crate) async fn curl(args: &[&str]) -> Vec<u8> {
    let mut command = Command::new("curl");
    command.args(["--disable", "--silent", "--show-error", "--fail"]);
    command.args(["--noproxy", "*", "--max-time", "60"]).args(args);
    let run = move || {
        let _alone = CHILDREN.write();
        command.output()
    };
    let output = spawn_blocking(run).await.unwrap().expect("curl runs");
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    output.stdout
}

#[test]
fn it_speaks_each_version() {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, large_body()).unwrap();
    let upload = format!("@{}", file.path().display());
    block_on(async {
        let address = start().await;
        let [version, echo] = ["version", "echo"].map(|path| format!("http://{address}/{path}"));
        for (flag, expected) in [
            ("--http1.0", "HTTP/1.0"),
            ("--http1.1", "HTTP/1.1"),
            ("--http2-prior-knowledge", "HTTP/2.0"),
        ] {
            assert_eq!(curl(&[flag, &version]).await, expected.as_bytes());
            assert!(curl(&[flag, "--data-binary", &upload, &echo]).await == large_body());
        }
    });
}

#[cfg(unix)]
#[test]
fn it_reaches_a_unix_socket() {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("socket");
    block_on(async {
        let listener = phaseloop::net::UnixListener::bind(&path).unwrap();
        phaseloop::spawn(phaseloop::hyper::serve(listener, app()).into_future());
        let args = ["--unix-socket", path.to_str().unwrap(), "http://localhost/version"];
        assert_eq!(curl(&args).await, b"HTTP/1.1");
    });
}
