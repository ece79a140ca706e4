use std::io::{self, ErrorKind, IoSlice, Read, Seek, SeekFrom};
use std::time::{Duration, SystemTime};

use phaseloop::fs::{self, File};
use phaseloop::prelude::*;
use tempfile::NamedTempFile;

use crate::support::*;

fn holding(contents: &[u8]) -> File {
    let mut std = tempfile::tempfile().unwrap();
    io::Write::write_all(&mut std, contents).unwrap();
    std.rewind().unwrap();
    File::from_std(std)
}

async fn rest_of(file: &mut File) -> String {
    let mut text = String::new();
    file.read_to_string(&mut text).await.unwrap();
    text
}

/// Every write to it fails.
fn read_only(temporary: &NamedTempFile) -> File {
    std::fs::File::open(temporary).unwrap().into()
}

#[test]
fn requests_land_in_poll() {
    let path = NamedTempFile::new().unwrap();
    run(async {
        in_poll(fs::write(&path, "abc")).await?;
        let mut file = in_poll(File::options().read(true).write(true).open(&path)).await?;
        assert_eq!(in_poll(file.read(&mut [0; 2])).await?, 2);
        assert_eq!(in_poll(file.seek(SeekFrom::End(0))).await?, 3);
        file.write_all(b"d").await?;
        // However quick the pool is.
        eventually(|| std::fs::read(&path).unwrap() == b"abcd");
        in_poll(file.flush()).await?;
        in_poll(file.sync_all()).await
    });
}

#[test]
fn a_request_holds_the_loop_unless_under_unref() {
    let path = NamedTempFile::new().unwrap();
    let (event_loop, release) = with_blocked_pool();
    event_loop.block_on(phaseloop::unref(abandon(fs::read(&path))));
    assert!(!event_loop.is_alive());
    event_loop.block_on(abandon(fs::read(&path)));
    assert!(event_loop.is_alive());
    drop(release);
    while event_loop.turn(phaseloop::Wait::Yes) {}
}

#[test]
fn random_calls_agree_with_std() {
    let data = noise(200_000);
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (mut ours, mut model) = (holding(b""), tempfile::tempfile().unwrap());
        run(async {
            for _ in 0..150 {
                let size = 1 + random.usize(..data.len() >> random.clone().usize(..14));
                let mut buffer = vec![0; size];
                match random.u8(..9) {
                    0..3 => {
                        ours.write_all(&data[..size]).await?;
                        io::Write::write_all(&mut model, &data[..size])?;
                    }
                    3 | 4 => {
                        let count = ours.read(&mut buffer).await?;
                        let mut expected = vec![0; count.max(1)];
                        assert_eq!(model.read(&mut expected)?, count, "seed {seed}");
                        assert!(buffer[..count] == expected[..count], "seed {seed}");
                    }
                    // A read that has to wait, and is abandoned, must count for nothing.
                    5 => match futures::poll!(ours.read(&mut buffer)) {
                        std::task::Poll::Ready(count) => model.seek_relative(count? as i64)?,
                        std::task::Poll::Pending => {}
                    },
                    6 => {
                        let to = [
                            SeekFrom::Start(size as u64),
                            SeekFrom::Current(-9),
                            SeekFrom::End(-5),
                        ];
                        let to = to[random.usize(..3)];
                        assert_eq!(ours.seek(to).await.ok(), model.seek(to).ok(), "seed {seed}");
                    }
                    7 => {
                        ours.set_len(size as u64).await?;
                        model.set_len(size as u64)?;
                    }
                    _ => assert_eq!(ours.metadata().await?.len(), model.metadata()?.len()),
                }
            }
            let [ours, model] = [ours.into_std().await, model].map(|mut file| {
                let (position, mut bytes) = (file.stream_position().unwrap(), Vec::new());
                file.rewind().and_then(|()| file.read_to_end(&mut bytes)).unwrap();
                (position, bytes)
            });
            assert!(ours == model, "seed {seed}");
            Ok(())
        });
    }
}

#[test]
fn an_abandoned_read_loses_nothing() {
    run(async {
        let mut file = holding(b"abcdef");
        abandon(file.read(&mut [0; 4])).await;
        assert_eq!(file.read(&mut [0; 1]).await?, 1);
        assert_eq!(rest_of(&mut file).await, "bcdef");
        Ok(())
    });
}

#[test]
fn a_read_that_was_dropped_with_its_loop_is_made_again() {
    let (mut file, (event_loop, release)) = (holding(b"abc"), with_blocked_pool());
    event_loop.block_on(async {
        abandon(file.read(&mut [0; 2])).await;
        // The pool stays blocked until it drops this job, and with it the read.
        phaseloop::spawn_blocking(|| drop(release));
    });
    drop(event_loop);
    assert_eq!(phaseloop::run(rest_of(&mut file)), "abc");
}

#[test]
fn writes_queued_at_shutdown_are_carried_out() {
    let [dropped, in_task, forgotten, whole] = [(); 4].map(|()| NamedTempFile::new().unwrap());
    let (event_loop, release) = with_blocked_pool();
    event_loop.block_on(async {
        let mut files =
            [&dropped, &in_task, &forgotten].map(|file| File::from(file.reopen().unwrap()));
        for file in &mut files {
            file.write_all(b"one ").await.unwrap();
            file.write_all(b"two").await.unwrap();
        }
        let [_, in_task, forgotten] = files;
        std::mem::forget(forgotten);
        abandon(fs::write(&whole, "one two")).await;
        phaseloop::spawn(async move {
            let _kept = (in_task, release);
            std::future::pending::<()>().await;
        });
    });
    drop(event_loop);
    for file in [dropped, in_task, forgotten, whole] {
        assert_eq!(std::fs::read(file).unwrap(), b"one two");
    }
}

#[test]
fn a_dropped_file_is_written_before_later_requests() {
    let (path, data) = (NamedTempFile::new().unwrap(), noise(1000));
    let (slow_loop, release) = with_blocked_pool();
    slow_loop.block_on(async { File::from(path.reopen()?).write_all(&data).await }).unwrap();
    assert_eq!(run(fs::read(&path)), data);
    drop(release);

    run(async {
        for chunk in data.chunks(5) {
            File::options().append(true).open(&path).await?.write_all(chunk).await?;
        }
        assert_eq!(fs::read(&path).await?, data.repeat(2));
        Ok(())
    });
}

#[test]
fn a_slow_disk_pushes_back() {
    let (event_loop, release) = with_blocked_pool();
    let (mut file, mut accepted) = (holding(b""), 0);
    event_loop.block_on(async {
        while futures::poll!(file.write(&[1; 4096])).is_ready() {
            accepted += 4096;
            assert!(accepted <= 4 << 20);
            phaseloop::yield_now().await;
        }
        drop(release);
        file.write_all(b"x").await.unwrap();
        assert_eq!(file.metadata().await.unwrap().len(), accepted + 1);
    });
}

#[test]
fn endless_small_writes_let_timers_run() {
    run(async {
        let mut file = holding(b"");
        let timer = phaseloop::spawn(phaseloop::time::sleep(Duration::ZERO));
        for _ in 0..10_000 {
            file.write_all(b"x").await?;
        }
        assert!(timer.is_finished());
        Ok(())
    });
}

#[test]
fn a_failed_write_is_reported_to_the_next_call_and_then_only_to_flushes() {
    let stderr = isolated(|| {
        let path = NamedTempFile::new().unwrap();
        run(async {
            let mut file = read_only(&path);
            for call in 0..5 {
                file.write_all(b"x").await?;
                let error = match call {
                    0 => file.flush().await.err(),
                    1 => file.sync_all().await.err(),
                    2 => file.read(&mut [0]).await.err(),
                    3 => file.seek(SeekFrom::Start(0)).await.err(),
                    _ => futures::io::copy(futures::io::repeat(0), &mut file).await.err(),
                };
                assert_eq!(error.unwrap().raw_os_error(), Some(libc::EBADF));
                file.metadata().await?;
                assert!(file.flush().await.is_err());
            }
            Ok(())
        });
    });
    assert_eq!(stderr, "");
}

#[test]
fn a_failed_write_that_nobody_takes_is_printed() {
    let stderr = isolated(|| {
        let path = NamedTempFile::new().unwrap();
        run(async { read_only(&path).write_all(b"x").await });
    });
    assert_eq!(stderr.lines().count(), 1, "{stderr}");
    assert!(stderr.contains("a write to a file") && stderr.contains(file!()), "{stderr}");
}

#[test]
fn converts_clones_and_limits() {
    run(async {
        let mut file = holding(b"");
        file.set_max_buf_size(3);
        assert_eq!(file.write_vectored(&[IoSlice::new(b"ab"), IoSlice::new(b"cd")]).await?, 3);
        let mut clone = file.try_clone().await?;
        clone.write_all(b"def").await?;
        clone.flush().await?;
        let mut std = clone.try_into_std().expect("it is flushed");
        std.rewind()?;
        assert_eq!(file.read(&mut [0; 9]).await?, 3);
        assert_eq!(rest_of(&mut file).await, "def");

        let time = SystemTime::UNIX_EPOCH + Duration::from_secs(1_000_000);
        file.write_all(b"g").await?;
        file.set_modified(time).await?;
        assert_eq!(std.metadata()?.modified()?, time);

        abandon(file.sync_all()).await;
        assert_eq!(file.into_std().await.metadata()?.len(), 7);
        Ok(())
    });
}

#[test]
fn bad_input_is_an_error() {
    let folder = tempfile::tempdir().unwrap();
    let (folder, kind) = (folder.path(), |error: io::Error| error.kind());
    run(async {
        assert_eq!(
            File::open(folder.join("no")).await.map_err(kind).err(),
            Some(ErrorKind::NotFound)
        );
        assert_eq!(fs::read("a\0b").await.map_err(kind), Err(ErrorKind::InvalidInput));
        assert_eq!(fs::read(folder).await.map_err(kind), Err(ErrorKind::IsADirectory));
        assert!(File::open(folder).await?.read(&mut [0]).await.is_err());
        assert!(holding(b"").seek(SeekFrom::Current(-1)).await.is_err());
        fs::write(folder.join("binary"), [0xff]).await?;
        assert_eq!(
            fs::read_to_string(folder.join("binary")).await.map_err(kind),
            Err(ErrorKind::InvalidData)
        );
        Ok(())
    });
    let outside = futures::executor::block_on(fs::read(folder)).unwrap_err();
    assert!(outside.to_string().contains("needs a phaseloop event loop"));
}

#[cfg(feature = "tokio")]
#[test]
fn seeks_in_tokios_two_steps() {
    use tokio::io::AsyncSeek;
    run(async {
        let mut file = std::pin::pin!(holding(b"abcdef"));
        AsyncSeek::start_seek(file.as_mut(), SeekFrom::End(-2))?;
        assert!(AsyncSeek::start_seek(file.as_mut(), SeekFrom::Start(0)).is_err());
        assert_eq!(std::future::poll_fn(|cx| file.as_mut().poll_complete(cx)).await?, 4);
        assert_eq!(rest_of(&mut file).await, "ef");
        Ok(())
    });
}
