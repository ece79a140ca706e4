//! Seeded sequences of file operations, which must give the same results on the kernel and in a
//! simulation.

use std::fs::Metadata;
use std::io::{Result, SeekFrom};
use std::path::PathBuf;
use std::rc::Rc;

use fastrand::Rng;
use phaseloop::fs::{self, File};
use phaseloop::prelude::*;
use phaseloop::testing::Runner;

use crate::files::{Folder, names_in};
use crate::support::{idle_host, simulation};

/// No path or link leads above the folder, since `..` is in neither.
fn any_name(random: &mut Rng) -> String {
    let depth = random.choice([1, 1, 1, 1, 2, 2, 3]).unwrap();
    let parts = Vec::from_iter((0..depth).map(|_| random.choice(["a", "b", "c"]).unwrap()));
    parts.join("/") + ["/", "/."].get(random.usize(..20)).unwrap_or(&"")
}

/// Often across the end of a page.
fn any_size(random: &mut Rng) -> usize {
    random.choice([0, 0, 0, 4090]).unwrap() + random.usize(..12)
}

fn any_bytes(random: &mut Rng) -> Vec<u8> {
    vec![random.u8(1..); any_size(random)]
}

fn show<T: std::fmt::Debug>(result: Result<T>) -> String {
    format!("{:?}", result.map_err(|error| error.kind()))
}

fn digest(bytes: &[u8]) -> Vec<(u8, usize)> {
    bytes.chunk_by(u8::eq).map(|run| (run[0], run.len())).collect()
}

fn summary(metadata: Metadata) -> (bool, Option<u64>) {
    (metadata.is_symlink(), (!metadata.is_dir()).then_some(metadata.len()))
}

async fn path_step(random: &mut Rng, folder: &Folder, slot: &mut Option<File>) -> String {
    let (first, second) = (any_name(random), any_name(random));
    let (a, b) = (folder.at(&first), folder.at(&second));
    let root = fs::canonicalize(folder.at("")).await.unwrap();
    let inside = |path: PathBuf| path.strip_prefix(root).unwrap().to_owned();
    let (name, result) = match random.u8(..25) {
        0..=2 => ("write", show(fs::write(a, any_bytes(random)).await)),
        3 | 4 => ("read", show(fs::read(a).await.map(|bytes| digest(&bytes)))),
        5 => ("create_dir", show(fs::create_dir(a).await)),
        6 => ("create_dir_all", show(fs::create_dir_all(a).await)),
        7 => ("remove_file", show(fs::remove_file(a).await)),
        8 => ("remove_dir", show(fs::remove_dir(a).await)),
        9 => ("remove_dir_all", show(fs::remove_dir_all(a).await)),
        // Kernels differ on whether they first object to a final slash or to a full folder.
        10..=12 if first.ends_with('/') || second.ends_with('/') => {
            ("rename", fs::rename(a, b).await.is_ok().to_string())
        }
        10..=12 => ("rename", show(fs::rename(a, b).await)),
        13 => ("hard_link", show(fs::hard_link(a, b).await)),
        14 => ("symlink", show(fs::symlink(&first, b).await)),
        15 => ("copy", show(fs::copy(a, b).await)),
        16 => ("canonicalize", show(fs::canonicalize(a).await.map(inside))),
        17 => ("read_link", show(fs::read_link(a).await)),
        18 => ("metadata", show(fs::metadata(a).await.map(summary))),
        19 => ("symlink_metadata", show(fs::symlink_metadata(a).await.map(summary))),
        20 => ("try_exists", show(fs::try_exists(a).await)),
        21 => ("read_dir", show(names_in(a).await)),
        _ => {
            let mut chance = |percent| random.u8(..100) < percent;
            let mut options = File::options();
            options.read(chance(80)).write(chance(80)).append(chance(20));
            options.create(chance(70)).truncate(chance(20)).create_new(chance(10));
            let opened = options.open(a).await.map(|file| *slot = Some(file));
            return format!("open {first} with {options:?}: {}", show(opened));
        }
    };
    format!("{name} {first} (and {second}): {result}")
}

async fn file_step(random: &mut Rng, file: &mut File) -> String {
    // Where a seek in a folder leads depends on the file system.
    let is_folder = file.metadata().await.unwrap().is_dir();
    let (size, mut buffer) = (any_size(random), [0; 4200]);
    let step = size as i64 * if random.bool() { 1 } else { -1 };
    let (name, result) = match random.u8(..12) {
        0..=3 => ("write", show(file.write(&any_bytes(random)).await) + &show(file.flush().await)),
        4..=6 => ("read", show(file.read(&mut buffer[..size]).await.map(|n| digest(&buffer[..n])))),
        7 | 8 if !is_folder => {
            let ways = [SeekFrom::Start(size as u64), SeekFrom::Current(step), SeekFrom::End(step)];
            ("seek", show(file.seek(random.choice(ways).unwrap()).await))
        }
        9 => ("set_len", show(file.set_len(size as u64).await)),
        10 => ("try_clone", show(file.try_clone().await.map(|clone| *file = clone))),
        _ => ("metadata", show(file.metadata().await.map(summary))),
    };
    format!("file {name} {size}: {result}")
}

async fn operations(seed: u64) -> Vec<String> {
    operations_in(&Folder::new().await.unwrap(), seed, false).await
}

/// Syncs are slow on a real disk, and change nothing that can be seen there.
async fn operations_in(folder: &Folder, seed: u64, with_syncs: bool) -> Vec<String> {
    let (mut random, mut files, mut results) = (Rng::with_seed(seed), [None, None], Vec::new());
    for _ in 0..80 {
        results.push(match &mut files[random.usize(..2)] {
            Some(file) if random.bool() => file_step(&mut random, file).await,
            slot => path_step(&mut random, folder, slot).await,
        });
        if with_syncs && random.u8(..6) == 0 {
            let name = if random.bool() { any_name(&mut random) } else { String::new() };
            if let Ok(file) = File::open(folder.at(&name)).await {
                file.sync_all().await.unwrap();
            }
        }
    }
    results
}

#[test]
fn files_and_folders_act_as_the_kernels_do() {
    let seeds = std::env::var("FILE_SEEDS").map_or(50, |count| count.trim().parse().unwrap());
    for seed in 0..seeds {
        let simulated = Runner::new().simulate(true).run(|| operations(seed));
        let real = phaseloop::run(operations(seed));
        if let Some(at) = real.iter().zip(&simulated).position(|(a, b)| a != b) {
            let (real, simulated) = (real[..=at].join("\n"), &simulated[at]);
            panic!(
                "seed {seed}: the kernel gave\n{real}\nand the last was simulated as\n{simulated}"
            );
        }
    }
}

/// All that is in a folder. With `syncs`, it is then on the disk too.
async fn tree(top: PathBuf, syncs: bool) -> Result<Vec<String>> {
    let (mut lines, mut paths) = (Vec::new(), vec![top]);
    while let Some(path) = paths.pop() {
        let metadata = fs::symlink_metadata(&path).await?;
        if syncs && !metadata.is_symlink() {
            File::open(&path).await?.sync_all().await?;
        }
        if metadata.is_dir() {
            paths.extend(names_in(&path).await?.iter().map(|name| path.join(name)));
        }
        let bytes = if metadata.is_file() { fs::read(&path).await? } else { Vec::new() };
        lines.push(format!("{path:?} {:?} {:?}", summary(metadata), digest(&bytes)));
    }
    Ok(lines)
}

#[test]
fn what_a_power_cut_leaves_or_a_sync_covers_outlasts_the_next_cut() {
    for seed in 0..4 {
        simulation().explore(6).run(|| async move {
            let db = idle_host("db");
            let folder = Rc::new(db.spawn(Folder::new()).await.unwrap().unwrap());
            let look = async |syncs| db.spawn(tree(".".into(), syncs)).await.unwrap().unwrap();
            let power_cycle = || (db.cut_power(), db.restart());
            look(true).await;
            for round in 0..3 {
                let folder = folder.clone();
                let work = async move { operations_in(&folder, 3 * seed + round, true).await };
                db.spawn(work).await.unwrap();
                let is_synced = round == 2;
                if !is_synced {
                    power_cycle();
                }
                let before = look(is_synced).await;
                power_cycle();
                assert_eq!(look(false).await, before);
            }
        });
    }
}
