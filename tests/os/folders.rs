use std::collections::BTreeSet;
use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;

use phaseloop::fs;

use crate::support::*;

#[test]
fn lists_every_entry_once() {
    // Either side of a batch's end.
    for count in [0, 1, 128, 129, 300] {
        let folder = tempfile::tempdir().unwrap();
        let mut left = BTreeSet::from_iter((0..count).map(|n| folder.path().join(n.to_string())));
        left.iter().for_each(|path| std::fs::write(path, "").unwrap());
        run(async {
            let mut entries = in_poll(fs::read_dir(&folder)).await?;
            loop {
                // Every wait is abandoned once.
                let entry = match futures::poll!(std::pin::pin!(entries.next_entry())) {
                    std::task::Poll::Ready(entry) => Some(entry),
                    std::task::Poll::Pending => None,
                };
                let entry =
                    if let Some(entry) = entry { entry } else { entries.next_entry().await };
                let Some(entry) = entry? else { return Ok(()) };
                assert!(left.remove(&entry.path()) && entry.file_type().await?.is_file());
            }
        });
        assert!(left.is_empty());
    }
}

#[test]
fn makes_links_moves_and_removes() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name| folder.path().join(name);
    let mode = async |name| fs::metadata(at(name)).await.unwrap().permissions().mode() & 0o777;
    run(async {
        fs::create_dir(at("a")).await?;
        assert!(fs::create_dir(at("x/y")).await.is_err());
        fs::create_dir_all(at("a/b/c")).await?;
        fs::DirBuilder::new().recursive(true).mode(0o700).create(at("d/e")).await?;
        fs::OpenOptions::new().write(true).create_new(true).mode(0o600).open(at("f")).await?;
        assert_eq!((mode("d/e").await, mode("f").await), (0o700, 0o600));

        fs::hard_link(at("f"), at("hard")).await?;
        fs::symlink("f", at("soft")).await?;
        fs::write(at("hard"), "shared").await?;
        assert_eq!(fs::read_link(at("soft")).await?, std::path::Path::new("f"));
        assert_eq!(fs::canonicalize(at("soft")).await?, at("f").canonicalize()?);
        assert!(fs::symlink_metadata(at("soft")).await?.is_symlink());
        assert_eq!(fs::copy(at("soft"), at("copy")).await?, 6);
        fs::set_permissions(at("copy"), Permissions::from_mode(0o640)).await?;
        fs::rename(at("copy"), at("moved")).await?;
        assert_eq!(mode("moved").await, 0o640);

        fs::remove_file(at("f")).await?;
        assert!(fs::remove_dir(at("a")).await.is_err());
        fs::remove_dir_all(at("a")).await?;
        fs::remove_dir(at("d/e")).await?;
        for name in ["f", "soft", "copy", "a", "d/e"] {
            assert!(!fs::try_exists(at(name)).await?);
        }
        assert!(fs::try_exists(at("hard")).await?);
        Ok(())
    });
}

#[cfg(target_os = "linux")]
#[test]
fn names_need_not_be_utf8() {
    use std::os::unix::ffi::OsStrExt;
    let (folder, name) = (tempfile::tempdir().unwrap(), std::ffi::OsStr::from_bytes(b"\xff\n"));
    let path = folder.path().join(name);
    run(async {
        let mut changes = fs::watch(&folder)?;
        fs::write(&path, "x").await?;
        assert_eq!(changes.recv().await?.path, path);
        let entry = fs::read_dir(&folder).await?.next_entry().await?.unwrap();
        assert_eq!((&*entry.file_name(), entry.metadata().await?.len()), (name, 1));
        assert_eq!(phaseloop::process::Command::new("cat").arg(&path).output().await?.stdout, b"x");
        Ok(())
    });
}
