//! Events on their way to a trace file. They get there soon even if their loop hangs or exits.

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, Weak};
use std::time::Duration;

use super::file::TraceFile;
use super::json::Json;
use crate::diagnostics::print_line;
use crate::sys::PerProcess;
use crate::util::shim::unpoison;

const CAPACITY: usize = 64 * 1024;
/// What a killed process loses.
const FLUSH_PERIOD: Duration = Duration::from_millis(20);

/// The flushing thread runs while this is not empty.
static BUFFERS: PerProcess<Mutex<Vec<Weak<Buffer>>>> = PerProcess::new();

pub(super) struct Buffer {
    path: PathBuf,
    /// `None` once a write has failed.
    open: Mutex<Option<(TraceFile, String)>>,
}

impl Buffer {
    pub(super) fn new(path: &Path, file: TraceFile) -> io::Result<Arc<Self>> {
        crate::sys::at_exit(flush_all);

        let open = Mutex::new(Some((file, String::new())));
        let buffer = Arc::new(Self { path: path.into(), open });
        let mut buffers = BUFFERS.lock();
        if buffers.is_empty() {
            crate::util::spawn_thread("phaseloop-trace", None, Box::new(keep_flushing))?;
        }
        buffers.push(Arc::downgrade(&buffer));
        Ok(buffer)
    }

    /// Adds one event, whose fields `write` writes.
    pub(super) fn push(&self, write: impl FnOnce(&mut Json<'_>)) {
        self.change(CAPACITY, |events| {
            let json = &mut Json(events);
            write(json.raw(",{"));
            json.raw("}\n");
        });
    }

    pub(super) fn flush(&self) {
        self.change(0, |_| ());
    }

    /// Calls `change`, and writes the events out if they then take more than `limit` bytes.
    fn change(&self, limit: usize, change: impl FnOnce(&mut String)) {
        let mut open = unpoison(self.open.lock());
        let Some((file, events)) = &mut *open else { return };
        change(events);
        if events.len() > limit
            && let Err(error) = file.append(events)
        {
            *open = None;
            print_line(format_args!(
                "phaseloop: the trace in {:?} ends here: {error}\n",
                self.path
            ));
        }
    }
}

fn flush_all() {
    let buffers = BUFFERS.lock().clone();
    buffers.iter().filter_map(Weak::upgrade).for_each(|buffer| buffer.flush());
}

fn keep_flushing() {
    loop {
        std::thread::sleep(FLUSH_PERIOD);
        flush_all();
        let mut buffers = BUFFERS.lock();
        buffers.retain(|buffer| buffer.strong_count() > 0);
        if buffers.is_empty() {
            return;
        }
    }
}
