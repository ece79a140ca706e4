//! Requests that Linux's cache answers without a thread, and those that it must leave to the pool.

use std::io::{self, ErrorKind, SeekFrom, Write};
use std::os::fd::AsRawFd;
use std::os::unix::fs::{FileTypeExt, OpenOptionsExt};
use std::path::{Path, PathBuf};
use std::time::Duration;

use phaseloop::Wait;
use phaseloop::fs::{self, File};
use phaseloop::prelude::*;
use rustix::fs::{Advice, CWD, Mode, fadvise, mkfifoat, statfs};
use tempfile::TempDir;

use crate::support::*;

const SIZE: usize = 100_000;

/// Runs `request` on a loop whose pool is stuck, and then frees the pool. Returns the output, and
/// whether that had to wait for the pool. A request that blocks the loop hangs here.
fn with_stuck_pool<T: 'static>(
    request: impl Future<Output = io::Result<T>> + 'static,
    meanwhile: impl FnOnce(),
) -> (T, bool) {
    let (event_loop, release) = with_blocked_pool();
    let task = event_loop.enter(|| phaseloop::spawn(request));
    (0..200).for_each(|_| _ = event_loop.turn(Wait::No));
    let has_waited = !task.is_finished();
    drop(release);
    meanwhile();
    (event_loop.block_on(task).unwrap().unwrap(), has_waited)
}

fn needs_pool(request: impl Future<Output = io::Result<()>> + 'static) -> bool {
    with_stuck_pool(request, || ()).1
}

/// A folder on a disk and one in memory, as far as this machine has them and can ask its cache.
fn local_folders() -> Vec<(TempDir, bool)> {
    let release = std::fs::read_to_string("/proc/sys/kernel/osrelease").unwrap();
    let version = Vec::from_iter(release.split('.').map_while(|part| part.parse::<u32>().ok()));
    let (disks, memory) = ([0xef53, 0x5846_5342, 0x9123_683e], 0x0102_1994);
    let folder = |parent| {
        let kind = statfs(parent).ok()?.f_type as u32;
        let is_local = version >= vec![6, 8] && (disks.contains(&kind) || kind == memory);
        Some((tempfile::tempdir_in(parent).ok().filter(|_| is_local)?, kind != memory))
    };
    [env!("CARGO_TARGET_TMPDIR"), "/dev/shm"].into_iter().filter_map(folder).collect()
}

fn fill(folder: &TempDir, size: usize) -> PathBuf {
    let path = folder.path().join(size.to_string());
    std::fs::write(&path, noise(size)).unwrap();
    path
}

/// Drops this file's pages from `offset` on.
fn make_cold(path: &Path, offset: u64) {
    let file = std::fs::File::open(path).unwrap();
    file.sync_all().unwrap();
    fadvise(file, offset, None, Advice::DontNeed).unwrap();
}

/// Makes every request that the cache can answer, and checks each result and phase.
async fn use_file(path: PathBuf, size: usize) -> io::Result<()> {
    assert!(in_poll(fs::read(&path)).await? == noise(size));
    assert_eq!(in_poll(fs::metadata(&path)).await?.len(), size as u64);
    assert!(in_poll(fs::symlink_metadata(&path)).await?.is_file());
    assert!(in_poll(fs::try_exists(&path)).await?);
    let mut file = in_poll(File::open(&path)).await?;
    assert!(is_blocking(&file));
    assert_eq!(in_poll(file.metadata()).await?.len(), size as u64);
    let mut buffer = [0; 8192];
    for expected in noise(size).chunks(8192).chain([&[][..]]) {
        let count = in_poll(file.read(&mut buffer)).await?;
        assert!(buffer[..count] == *expected);
    }
    assert_eq!(in_poll(file.seek(SeekFrom::End(0))).await?, size as u64);
    Ok(())
}

#[test]
fn cached_files_need_no_thread_and_resume_in_poll() {
    isolated(|| {
        for (folder, _) in local_folders() {
            for size in [0, 1, 3000, 4096, 8192, SIZE] {
                let path = fill(&folder, size);
                // The kernel may decline at any time, as when another process renames something.
                assert!((0..20).any(|_| !needs_pool(use_file(path.clone(), size))), "{path:?}");
            }
            std::env::set_current_dir(&folder).unwrap();
            assert!((0..20).any(|_| !needs_pool(use_file("3000".into(), 3000))));
        }
    });
}

#[test]
fn links_missing_names_and_moved_folders_give_what_std_does() {
    for (folder, _) in local_folders() {
        let at = |name| folder.path().join(name);
        std::fs::create_dir(at("inner")).unwrap();
        std::fs::write(at("inner/text"), "text").unwrap();
        std::os::unix::fs::symlink("inner/text", at("link")).unwrap();
        std::os::unix::fs::symlink("nowhere", at("dangling")).unwrap();
        let names = ["inner", "link", "link/", "dangling", "missing", "inner/text/x"];
        run(async {
            // The second time, the kernel knows the names that are missing.
            for path in names.repeat(2).into_iter().map(at) {
                macro_rules! compare {
                    ($ours:ident, $std:ident, $part:expr) => {
                        let (ours, std) = (fs::$ours(&path).await, std::fs::$std(&path));
                        let [ours, std] =
                            [ours, std].map(|it| it.map($part).map_err(|it| it.raw_os_error()));
                        assert_eq!(ours, std, "{path:?}");
                    };
                }
                compare!(metadata, metadata, |it| it.file_type());
                compare!(symlink_metadata, symlink_metadata, |it| it.file_type());
                compare!(read_to_string, read_to_string, |it| it.len());
                compare!(try_exists, exists, u8::from);
            }
            let entry = fs::read_dir(at("inner")).await?.next_entry().await?.unwrap();
            std::fs::rename(at("inner"), at("moved"))?;
            std::fs::create_dir(at("inner"))?;
            std::fs::write(at("inner/text"), "another text")?;
            assert_eq!(entry.metadata().await?.len(), 4);
            Ok(())
        });
    }
}

#[test]
fn a_cold_file_is_read_on_the_pool_and_in_full() {
    for (folder, _) in local_folders().into_iter().filter(|(_, is_disk)| *is_disk) {
        let path = fill(&folder, SIZE);
        for offset in [0, 64 << 10] {
            for is_whole in [false, true] {
                let read = |path| async move {
                    let mut bytes = vec![0; SIZE + 1];
                    if is_whole {
                        bytes = fs::read(path).await?;
                    } else {
                        let count = File::open(path).await?.read(&mut bytes).await?;
                        bytes.truncate(count);
                    }
                    assert!(bytes == noise(SIZE));
                    Ok(())
                };
                // The attempt starts the disk, which now and then is quick enough.
                let waits = (0..10).filter(|_| {
                    make_cold(&path, offset);
                    needs_pool(read(path.clone()))
                });
                // The cache may keep the file in pieces too large to drop in part.
                assert!(waits.count() > 0 || offset > 0);
            }
        }
    }
}

#[test]
fn a_fifo_is_opened_once_and_only_on_the_pool() {
    isolated(|| {
        for (folder, _) in local_folders() {
            let fifo = folder.path().join("fifo");
            mkfifoat(CWD, &fifo, Mode::RWXU).unwrap();
            // After a regular file, the next is opened in one step where the kernel can.
            run(use_file(fill(&folder, 1), 1));
            assert!(run(fs::metadata(&fifo)).file_type().is_fifo());
            let writer = std::thread::spawn({
                let fifo = fifo.clone();
                move || std::fs::write(fifo, "piped")
            });
            // A reader that came and went would have let the writer through, to a broken pipe.
            assert_eq!(with_stuck_pool(fs::read(fifo), || ()), (b"piped".to_vec(), true));
            writer.join().unwrap().unwrap();
        }
    });
}

#[test]
fn a_slow_device_does_not_block_the_loop() {
    isolated(|| {
        let (mut master, terminal) = open_pty();
        let name = std::fs::read_link(format!("/proc/self/fd/{}", terminal.as_raw_fd())).unwrap();
        for adopted in [None, Some(terminal.try_clone().unwrap())] {
            let name = name.clone();
            let read = async move {
                let mut file = match adopted {
                    Some(terminal) => File::from(terminal),
                    None => File::open(name).await?,
                };
                file.read(&mut [0; 64]).await
            };
            assert_eq!(with_stuck_pool(read, || master.write_all(b"key\n").unwrap()), (4, true));
        }
    });
}

#[test]
fn what_could_take_long_is_left_to_the_pool() {
    isolated(|| {
        assert!(with_stuck_pool(fs::read("/proc/version"), || ()).1);
        for (folder, is_disk) in local_folders() {
            let (large, small) = (fill(&folder, 1 << 20), fill(&folder, 1));
            assert!(with_stuck_pool(fs::read(large), || ()) == (noise(1 << 20), true));

            let mut options = std::fs::File::options();
            if is_disk
                && let Ok(file) = options.read(true).custom_flags(libc::O_DIRECT).open(&small)
            {
                assert!(needs_pool(async { File::from(file).metadata().await.map(drop) }));
            }

            let leased = std::fs::File::options().write(true).open(&small).unwrap();
            // SAFETY: these take no pointers.
            let has_lease = unsafe {
                libc::signal(libc::SIGIO, libc::SIG_IGN);
                libc::fcntl(leased.as_raw_fd(), libc::F_SETLEASE, libc::F_WRLCK) == 0
            };
            assert_eq!(with_stuck_pool(fs::read(small), || drop(leased)), (noise(1), has_lease));
        }
    });
}

#[test]
fn no_answer_overtakes_a_write() {
    for (folder, _) in local_folders() {
        for case in 0..5 {
            let path = fill(&folder, 0);
            let std = std::fs::File::options().read(true).write(true).open(&path).unwrap();
            let size_after_write = async move {
                if case == 0 {
                    abandon(fs::write(&path, "new")).await;
                    return Ok(fs::read(path).await?.len() as u64);
                }
                let mut file = File::from(std);
                file.write_all(b"new").await?;
                match case {
                    1 => Ok(file.metadata().await?.len()),
                    2 => file.seek(SeekFrom::End(0)).await,
                    3 => Ok(fs::metadata(path).await?.len()),
                    _ => Ok(File::from(std::fs::File::open(path)?).read(&mut [0; 9]).await? as u64),
                }
            };
            assert_eq!(with_stuck_pool(size_after_write, || ()), (3, true), "case {case}");
        }

        let mut file = File::from(std::fs::File::create(fill(&folder, 0)).unwrap());
        let (other_loop, _release) = with_blocked_pool();
        other_loop.block_on(file.write_all(b"new")).unwrap();
        assert_eq!(run(file.metadata()).len(), 3);
    }
}

#[test]
fn endless_cached_requests_neither_starve_timers_nor_hold_the_loop_under_unref() {
    isolated(|| {
        let path = std::env::current_exe().unwrap();
        let endless = move || {
            let path = path.clone();
            async move { while fs::metadata(&path).await.is_ok() {} }
        };
        let timed = async { phaseloop::time::timeout(Duration::from_millis(5), endless()).await };
        assert!(phaseloop::run(timed).is_err());
        phaseloop::run(async { drop(phaseloop::spawn(phaseloop::unref(endless()))) });
    });
}

/// Has one system call fail from now on, on this thread and those that it starts.
fn refuse(call: libc::c_long, error: i32) -> bool {
    let step = |code: u32, jf, k| libc::sock_filter { code: code as u16, jt: 0, jf, k };
    let mut steps = [
        step(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        step(libc::BPF_JMP | libc::BPF_JEQ, 1, call as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | error as u32),
        step(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let program = libc::sock_fprog { len: 4, filter: steps.as_mut_ptr() };
    // SAFETY: the one pointer is to a live program.
    unsafe {
        libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0
            && libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &raw const program) == 0
    }
}

#[test]
fn a_kernel_that_refuses_the_flags_changes_no_result() {
    isolated(|| {
        let errors = [libc::ENOSYS, libc::EPERM, libc::EINVAL, libc::EOPNOTSUPP, libc::EAGAIN];
        for (folder, _) in local_folders() {
            let path = fill(&folder, SIZE);
            for call in [libc::SYS_openat2, libc::SYS_preadv2] {
                for error in errors {
                    let check = || {
                        let is_refused = refuse(call, error);
                        assert!(needs_pool(use_file(path.clone(), SIZE)) || !is_refused);
                        let missing = phaseloop::run(fs::read(folder.path().join("missing")));
                        assert_eq!(missing.unwrap_err().kind(), ErrorKind::NotFound);
                    };
                    std::thread::scope(|scope| _ = scope.spawn(check));
                }
            }
        }
    });
}
