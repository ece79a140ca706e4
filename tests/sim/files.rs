//! One suite of file tests, which runs on the real kernel and in a simulation.

use std::fs::Permissions;
use std::io::ErrorKind::*;
use std::io::{IoSlice, Result, SeekFrom};
use std::os::unix::fs::{OpenOptionsExt, PermissionsExt};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use phaseloop::fs::{self, File};
use phaseloop::prelude::*;

use crate::support::{kind, on_both};

/// A real temporary folder, whose path a simulated disk then has too.
pub(crate) struct Folder(tempfile::TempDir);

impl Folder {
    pub(crate) async fn new() -> Result<Self> {
        let folder = tempfile::tempdir()?;
        fs::create_dir_all(folder.path()).await?;
        Ok(Self(folder))
    }

    pub(crate) fn at(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

pub(crate) async fn names_in(folder: impl AsRef<Path>) -> Result<Vec<String>> {
    let (mut entries, mut names) = (fs::read_dir(folder).await?, Vec::new());
    while let Some(entry) = entries.next_entry().await? {
        names.push(entry.file_name().into_string().unwrap());
    }
    names.sort();
    Ok(names)
}

on_both! {
    async fn reads_writes_and_seeks_share_a_position() {
        let folder = Folder::new().await?;
        let mut file = File::create_new(folder.at("a")).await?;
        assert_eq!(file.write_vectored(&[IoSlice::new(b"hello "), IoSlice::new(b"world")]).await?, 11);
        assert_eq!(file.seek(SeekFrom::End(-5)).await?, 6);
        let (mut clone, mut two) = (file.try_clone().await?, [0; 2]);
        clone.read_exact(&mut two).await?;
        file.write_all(b"!").await?;
        assert_eq!((&two, file.seek(SeekFrom::Current(0)).await?), (b"wo", 9));
        assert_eq!(kind(file.seek(SeekFrom::Current(-10)).await), Err(InvalidInput));
        assert_eq!(fs::read_to_string(folder.at("a")).await?, "hello wo!ld");
    }

    async fn appends_go_to_the_end_and_holes_read_as_zeros() {
        let folder = Folder::new().await?;
        let mut log = File::options().append(true).create(true).open(folder.at("a")).await?;
        log.write_all(b"abc").await?;
        log.set_len(2).await?;
        log.set_len(5000).await?;
        log.seek(SeekFrom::Start(0)).await?;
        log.write_all(b"z").await?;
        log.sync_data().await?;
        assert_eq!(fs::read(folder.at("a")).await?, [&b"ab"[..], &[0; 4998], b"z"].concat());
    }

    async fn a_huge_file_of_holes_takes_no_room() {
        let folder = Folder::new().await?;
        let mut file = File::create_new(folder.at("a")).await?;
        file.set_len(1 << 38).await?;
        file.seek(SeekFrom::Start(1 << 39)).await?;
        file.write_all(b"end").await?;
        assert_eq!(file.metadata().await?.len(), (1 << 39) + 3);
        file.seek(SeekFrom::End(-4)).await?;
        let mut tail = Vec::new();
        file.read_to_end(&mut tail).await?;
        assert_eq!(tail, b"\0end");
        assert_eq!(kind(file.set_len(u64::MAX).await), Err(InvalidInput));
    }

    async fn an_open_file_outlives_its_name() {
        let folder = Folder::new().await?;
        fs::write(folder.at("a"), "old").await?;
        fs::write(folder.at("b"), "new").await?;
        let (mut old, mut text) = (File::open(folder.at("a")).await?, String::new());
        fs::rename(folder.at("b"), folder.at("a")).await?;
        old.read_to_string(&mut text).await?;
        assert_eq!((&*text, &*fs::read_to_string(folder.at("a")).await?), ("old", "new"));
        assert_eq!(names_in(folder.at("")).await?, ["a"]);
    }

    async fn a_refused_write_is_heard_of_later_and_fails_every_flush_and_sync() {
        let folder = Folder::new().await?;
        fs::write(folder.at("a"), "").await?;
        let mut file = File::open(folder.at("a")).await?;
        file.write_all(b"x").await?;
        assert_eq!(file.flush().await.unwrap_err().raw_os_error(), Some(libc::EBADF));
        assert!(file.flush().await.is_err() && file.sync_all().await.is_err());
        assert!(file.try_clone().await?.sync_data().await.is_err());
        assert_eq!(file.metadata().await?.len(), 0);
    }

    async fn errors_have_the_kinds_of_linux() {
        let folder = Folder::new().await?;
        let [file, full, empty, missing] = ["f", "d", "e", "m"].map(|name| folder.at(name));
        fs::write(&file, [0xff]).await?;
        fs::create_dir_all(full.join("inner")).await?;
        fs::create_dir(&empty).await?;
        for (result, expected) in [
            (fs::read(&missing).await.map(drop), NotFound),
            (fs::read(&full).await.map(drop), IsADirectory),
            (fs::read(file.join("x")).await.map(drop), NotADirectory),
            (fs::read(folder.at("a\0b")).await.map(drop), InvalidInput),
            (fs::read(folder.at(&"n".repeat(256))).await.map(drop), InvalidFilename),
            (fs::read("").await.map(drop), NotFound),
            (fs::read_to_string(&file).await.map(drop), InvalidData),
            (fs::read_dir(&file).await.map(drop), NotADirectory),
            (fs::read_link(&file).await.map(drop), InvalidInput),
            (fs::write(&full, "").await, IsADirectory),
            (File::create_new(&file).await.map(drop), AlreadyExists),
            (File::options().open(&file).await.map(drop), InvalidInput),
            (File::options().read(true).create(true).open(&file).await.map(drop), InvalidInput),
            (fs::create_dir(missing.join("x")).await, NotFound),
            (fs::create_dir_all(&file).await, AlreadyExists),
            (fs::remove_dir(&full).await, DirectoryNotEmpty),
            (fs::remove_dir_all(&file).await, NotADirectory),
            (fs::remove_file(&empty).await, IsADirectory),
            (fs::rename(&file, &empty).await, IsADirectory),
            (fs::rename(&empty, &file).await, NotADirectory),
            (fs::rename(&empty, &full).await, DirectoryNotEmpty),
            (fs::rename(&full, full.join("inner/x")).await, InvalidInput),
            (fs::hard_link(&full, &missing).await, PermissionDenied),
            (fs::copy(&full, &missing).await.map(drop), InvalidInput),
        ] {
            assert_eq!(kind(result), Err(expected));
        }
    }

    async fn links_lead_to_one_file() {
        let folder = Folder::new().await?;
        fs::create_dir_all(folder.at("d/e")).await?;
        fs::write(folder.at("d/a"), "one").await?;
        fs::hard_link(folder.at("d/a"), folder.at("hard")).await?;
        fs::symlink("d/e", folder.at("soft")).await?;
        fs::write(folder.at("soft/../a"), "two").await?;
        assert_eq!(fs::read_to_string(folder.at("hard")).await?, "two");
        assert_eq!(fs::read_link(folder.at("soft")).await?, Path::new("d/e"));
        assert!(fs::canonicalize(folder.at("soft/./../a")).await?.ends_with("d/a"));
        let link = fs::symlink_metadata(folder.at("soft")).await?;
        assert!(link.is_symlink() && link.len() == 3 && fs::metadata(folder.at("soft")).await?.is_dir());

        fs::symlink("self", folder.at("self")).await?;
        assert_eq!(fs::read(folder.at("self")).await.unwrap_err().raw_os_error(), Some(libc::ELOOP));
        fs::remove_dir_all(folder.at("soft")).await?;
        assert_eq!(names_in(folder.at("d")).await?, ["a", "e"]);
        fs::remove_dir_all(folder.at("d")).await?;
        assert_eq!(names_in(folder.at("")).await?, ["hard", "self"]);
    }

    async fn permissions_and_times_are_kept() {
        let folder = Folder::new().await?;
        let mut options = std::fs::OpenOptions::new();
        options.write(true).create_new(true).mode(0o600);
        let file = fs::OpenOptions::from(options).open(folder.at("a")).await?;
        let then = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000);
        file.set_modified(then).await?;
        let metadata = fs::metadata(folder.at("a")).await?;
        assert_eq!((metadata.permissions().mode(), metadata.modified()?), (0o100_600, then));
        assert!(metadata.is_file() && metadata.accessed()? > then);

        fs::set_permissions(folder.at("a"), Permissions::from_mode(0o444)).await?;
        assert_eq!(fs::copy(folder.at("a"), folder.at("b")).await?, 0);
        assert!(fs::metadata(folder.at("b")).await?.permissions().readonly());
        fs::DirBuilder::new().mode(0o700).create(folder.at("d")).await?;
        assert_eq!(fs::metadata(folder.at("d")).await?.permissions().mode() & 0o777, 0o700);
    }

    async fn a_long_listing_has_each_entry_once() {
        let folder = Folder::new().await?;
        for number in 0..200 {
            fs::write(folder.at(&number.to_string()), vec![1; number]).await?;
        }
        let (mut entries, mut total) = (fs::read_dir(folder.at("")).await?, 0);
        while let Some(entry) = entries.next_entry().await? {
            let len = entry.metadata().await?.len();
            assert!(entry.path() == folder.at(&len.to_string()) && entry.file_type().await?.is_file());
            total += len;
        }
        assert_eq!(total, 199 * 100);
    }

    async fn a_folder_can_be_synced_and_custom_flags_count() {
        let folder = Folder::new().await?;
        File::open(folder.at("")).await?.sync_all().await?;
        fs::write(folder.at("a"), "").await?;
        fs::symlink("a", folder.at("link")).await?;
        let open = |flags| File::options().read(true).custom_flags(flags).open(folder.at("link"));
        assert_eq!(open(libc::O_NOFOLLOW).await.unwrap_err().raw_os_error(), Some(libc::ELOOP));
        assert_eq!(kind(open(libc::O_DIRECTORY).await.map(drop)), Err(NotADirectory));
    }

    async fn a_request_resumes_after_ticks_and_microtasks() {
        let folder = Folder::new().await?;
        let earlier = phaseloop::spawn(async { phaseloop::spawn(async {}).await });
        assert!(!fs::try_exists(folder.at("a")).await?);
        assert!(earlier.is_finished());
    }
}
