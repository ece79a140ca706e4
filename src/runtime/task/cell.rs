//! A task's block of memory: a [`Header`], then the future, and later the result in its place.
//!
//! # Ownership
//! - The *producer* is the loop that runs the future, or a `Promise`. It alone touches the future,
//!   and the header's `Cell` fields are for the loop's thread alone.
//! - The producer writes the result and then [publishes](Task::publish) it by swapping `joiner`.
//!   From then on the result is the `JoinHandle`'s, on any thread. If the handle had detached
//!   before that swap, the result stays the producer's.
//! - Whoever takes a waker's word out of `joiner` owns that waker.
//! - The producer and the handle share one reference, which goes with the result. Each
//!   `AbortHandle` has its own. The last to [release](Task::release) frees the block.
//! - A [`Task`] is a bare pointer. Whoever holds one must keep the block alive by one of the
//!   above; the scheduler does so by using only tasks that have not been published.
//! - References are made to the header or to what follows it, never to both at once, so a
//!   running future may wake or abort its own task.

use std::alloc::{self, Layout};
use std::cell::Cell;
use std::marker::PhantomData;
use std::pin::Pin;
use std::ptr::{self, NonNull};
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::task::{Context, Poll, Waker};

use super::arena::Class;
use super::error::Panic;
use super::scheduler::Queue;
use super::waker::with_waker;
use super::{TaskKey, contain, task_key_of};
use crate::runtime::current;
use crate::runtime::observe::{Site, TaskId};
use crate::runtime::remote::Message;
use crate::util::shim::{self, AtomicU32, AtomicU64, Tracked};

/// Where the loop has a task.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Place {
    /// Running, or waiting for a wake.
    Idle,
    /// In that queue, at position `mark`. A running task that woke itself is here too.
    Queued(Queue),
    /// Finished. The block is kept for its handles.
    Done,
    /// The block is on a free list.
    Vacant,
}

/// How a task ended. The values are those that `joiner` then has.
#[derive(Clone, Copy, PartialEq, Eq)]
#[repr(u8)]
pub(super) enum Outcome {
    Returned = 4,
    Panicked = 6,
    Cancelled = 8,
}

// The other values of `joiner`. An odd one is a waiting task's key, and any larger even one
// points to a boxed waker.
pub(super) const NOBODY: u64 = 0;
pub(super) const DETACHED: u64 = 2;
pub(super) const TAKEN: u64 = 10;

/// What a task is for, which decides whether a program waits for it. See `runtime::endings`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Role {
    Ordinary = 0,
    /// It serves other tasks, as a library's connection task does.
    Background = 4,
    /// It runs the closure of a `Timer`.
    Timer = 8,
}

// The low bits of `references`, which also holds the `Role`.
pub(super) const ABORTED: u32 = 1;
pub(super) const SCOPED: u32 = 2;
const REFERENCE: u32 = 16;

#[repr(C)]
pub(super) struct Header {
    pub(super) vtable: &'static Vtable,
    /// Constant for a task. A promise starts with none, and may get that of the task that fills it.
    pub(super) key: AtomicU64,
    pub(super) joiner: AtomicU64,
    references: AtomicU32,
    /// The position in a queue, or else the number of the callback in which it was last polled.
    pub(super) mark: Cell<u32>,
    pub(super) site: Site,
    serial_low: u32,
    serial_high: u16,
    pub(super) place: Cell<Place>,
    /// Whether a plain wake has queued it in the checkpoint of its last poll.
    pub(super) was_woken: Cell<bool>,
    /// Stands for the future or result.
    pub(super) body: Tracked,
}

impl Header {
    #[inline(always)]
    pub(super) fn new(vtable: &'static Vtable, key: TaskKey, serial: u64, site: Site) -> Self {
        Self {
            vtable,
            key: AtomicU64::new(key.0),
            joiner: AtomicU64::new(NOBODY),
            references: AtomicU32::new(REFERENCE),
            mark: Cell::new(0),
            site,
            serial_low: serial as u32,
            serial_high: (serial >> 32) as u16,
            place: Cell::new(Place::Idle),
            was_woken: Cell::new(false),
            body: Tracked::default(),
        }
    }

    /// For a task in an arena, whose key is constant.
    #[inline(always)]
    pub(super) fn key(&self) -> TaskKey {
        TaskKey(shim::load_own(&self.key))
    }

    pub(super) fn id(&self) -> TaskId {
        let serial = u64::from(self.serial_high) << 32 | u64::from(self.serial_low);
        let loop_index = match self.vtable.home {
            Home::Arena(_) => self.key().loop_index(),
            Home::Heap(_) => 0,
        };
        TaskId { loop_index, serial }
    }

    /// Makes wakes pass over a task that is about to be queued or run, since an observer that is
    /// told of it may run any code. The caller sets `place` again afterwards.
    pub(super) fn set_aside(&self) -> TaskId {
        self.place.set(Place::Queued(Queue::RunNow));
        self.id()
    }

    #[inline(always)]
    pub(super) fn is_aborted(&self) -> bool {
        self.references.load(Relaxed) & ABORTED != 0
    }

    /// `ABORTED` and `SCOPED`, either of which takes a task off the fast path.
    #[inline(always)]
    pub(super) fn detours(&self) -> u32 {
        self.references.load(Relaxed) & (ABORTED | SCOPED)
    }

    pub(super) fn role(&self) -> Role {
        let bits = self.references.load(Relaxed);
        let roles = [Role::Background, Role::Timer];
        roles.into_iter().find(|role| bits & *role as u32 != 0).unwrap_or(Role::Ordinary)
    }

    /// Sets low bits of `references`. The caller has the `JoinHandle` to itself.
    #[inline]
    pub(super) fn add_flags(&self, flags: u32) {
        match self.references.load(Acquire) {
            // With no `AbortHandle`, no other thread writes the word.
            bits if bits < 2 * REFERENCE => self.references.store(bits | flags, Relaxed),
            _ => _ = self.references.fetch_or(flags, AcqRel),
        }
    }

    #[inline]
    pub(super) fn is_finished(&self) -> bool {
        is_published(self.joiner.load(Acquire))
    }

    pub(super) fn abort(&self) {
        self.references.fetch_or(ABORTED, AcqRel);
        let key = TaskKey(self.key.load(Relaxed));
        if key != TaskKey::NONE && !self.is_finished() {
            current::send(key.loop_index(), Message::Promote(key));
        }
    }

    /// Has aborts reach `runner`. An abort that misses the key is seen by `is_aborted`.
    pub(super) fn forward_aborts(&self, runner: TaskKey) {
        self.key.store(runner.0, Relaxed);
        self.references.fetch_or(0, AcqRel);
    }

    pub(super) fn add_reference(&self) {
        if self.references.fetch_add(REFERENCE, Relaxed) > u32::MAX / 2 {
            std::process::abort();
        }
    }
}

#[inline(always)]
pub(super) fn is_published(joiner: u64) -> bool {
    matches!(joiner, 4 | 6 | 8 | TAKEN)
}

/// A waker in one word, as `joiner` holds it.
pub(super) struct Joiner;

impl Joiner {
    #[inline]
    pub(super) fn encode(waker: &Waker) -> u64 {
        match task_key_of(waker).filter(|key| !key.is_for_probe()) {
            Some(key) => key.0,
            None => Box::into_raw(Box::new(waker.clone())).expose_provenance() as u64,
        }
    }

    /// Returns the boxed waker, if the word stands for one.
    ///
    /// # Safety
    /// The caller owns `word`, which is a value of `joiner`.
    #[inline]
    pub(super) unsafe fn into_box(word: u64) -> Option<Box<Waker>> {
        let pointer = ptr::with_exposed_provenance_mut(word as usize);
        // SAFETY: such a word came from `Box::into_raw` in `encode`.
        (word & 1 == 0 && word > TAKEN).then(|| unsafe { Box::from_raw(pointer) })
    }
}

#[derive(Clone, Copy)]
pub(super) enum Home {
    Arena(Class),
    Heap(Layout),
}

pub(super) struct Vtable {
    /// Polls the future with that key's waker. When it ends, drops it and writes the result.
    poll: unsafe fn(Task, TaskKey) -> Option<Outcome>,
    /// Drops the future.
    cancel: unsafe fn(Task) -> Outcome,
    /// Drops the result.
    discard: unsafe fn(Task, Outcome),
    output_needs_drop: bool,
    pub(super) home: Home,
}

/// A header and what follows it.
#[repr(C)]
struct Block<B> {
    header: Header,
    body: B,
}

/// The vtables for futures of type `F`.
pub(super) struct Vtables<F>(PhantomData<F>);

impl<F: Future> Vtables<F> {
    /// Room for each of the things that may follow the header.
    const LAYOUT: Layout = {
        const fn widen(a: Layout, b: Layout) -> Layout {
            let size = if a.size() > b.size() { a.size() } else { b.size() };
            let align = if a.align() > b.align() { a.align() } else { b.align() };
            match Layout::from_size_align(size, align) {
                Ok(layout) => layout.pad_to_align(),
                Err(_) => panic!("this future is too large to spawn"),
            }
        }
        let result = widen(Layout::new::<Block<F::Output>>(), Layout::new::<Block<Box<Panic>>>());
        widen(Layout::new::<Block<F>>(), result)
    };

    pub(super) const CLASS: Class = Class::of(Self::LAYOUT);

    pub(super) const TASK: Vtable = Vtable {
        poll: poll::<F, true>,
        cancel: cancel::<F>,
        discard: discard::<F::Output>,
        output_needs_drop: std::mem::needs_drop::<F::Output>(),
        home: Home::Arena(Self::CLASS),
    };

    /// A panic in the main future goes on to the caller of `block_on`.
    pub(super) const MAIN: Vtable = Vtable { poll: poll::<F, false>, ..Self::TASK };

    pub(super) const PROMISE: Vtable = Vtable { home: Home::Heap(Self::LAYOUT), ..Self::TASK };
}

/// # Safety
/// The caller is the producer, the body is an `F`, and it is not being polled.
unsafe fn poll<F: Future, const CATCH: bool>(task: Task, key: TaskKey) -> Option<Outcome> {
    // SAFETY: as the caller promises; and a block never moves.
    let future = unsafe { Pin::new_unchecked(&mut *task.body::<F>()) };
    // Made here, the context costs nothing where the future is inlined or has no use for it.
    let poll = || with_waker(key, |waker| future.poll(&mut Context::from_waker(waker)));
    let result = match if CATCH { shim::catch(poll) } else { Ok(poll()) } {
        Ok(Poll::Pending) => return None,
        Ok(Poll::Ready(output)) => Ok(output),
        Err(payload) => Err(Panic::caught(task.header(), payload)),
    };
    // SAFETY: the future is dropped once, here, before the result takes its place.
    unsafe {
        let result = match shim::catch(|| task.body::<F>().drop_in_place()) {
            Ok(()) => result,
            Err(payload) => Panic::after(result, task.header(), payload),
        };
        Some(task.write_result(result))
    }
}

/// # Safety
/// As for [`poll`].
unsafe fn cancel<F: Future>(task: Task) -> Outcome {
    // SAFETY: the future is dropped once, here, before a result takes its place.
    unsafe {
        match shim::catch(|| task.body::<F>().drop_in_place()) {
            Ok(()) => Outcome::Cancelled,
            Err(payload) => task.write_result::<()>(Err(Panic::caught(task.header(), payload))),
        }
    }
}

/// # Safety
/// As for [`Task::read_result`].
unsafe fn discard<T>(task: Task, outcome: Outcome) {
    // SAFETY: as the caller promises.
    let result = unsafe { task.read_result::<T>(outcome) };
    contain(|| drop(result));
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) struct Task(pub(super) NonNull<Header>);

impl Task {
    #[inline(always)]
    pub(super) fn header(&self) -> &Header {
        // SAFETY: whoever holds a `Task` keeps its block alive.
        unsafe { self.0.as_ref() }
    }

    /// Starts to load the header and the start of the future.
    #[inline(always)]
    pub(super) fn prefetch(self) {
        crate::sys::prefetch(self.0.as_ptr());
        crate::sys::prefetch(self.0.as_ptr().wrapping_byte_add(64));
    }

    /// Where a `B` lies after the header.
    #[inline(always)]
    pub(super) fn body<B>(self) -> *mut B {
        self.header().body.write();
        self.0.as_ptr().wrapping_byte_add(std::mem::offset_of!(Block<B>, body)).cast()
    }

    /// # Safety
    /// The caller is the producer, and the future is there and is not being polled.
    #[inline(always)]
    pub(super) unsafe fn poll(self, key: TaskKey) -> Option<Outcome> {
        // SAFETY: the vtable is that of the future's type.
        unsafe { (self.header().vtable.poll)(self, key) }
    }

    /// # Safety
    /// As for [`Self::poll`].
    pub(super) unsafe fn cancel(self) -> Outcome {
        // SAFETY: the vtable is that of the future's type.
        unsafe { (self.header().vtable.cancel)(self) }
    }

    /// # Safety
    /// The caller is the producer, the body is empty, and an `Ok` is of the output's type.
    #[inline(always)]
    pub(super) unsafe fn write_result<T>(self, result: Result<T, Box<Panic>>) -> Outcome {
        match result {
            Ok(output) => {
                // SAFETY: the layout has room for the output.
                unsafe { self.body::<T>().write(output) };
                Outcome::Returned
            }
            Err(panic) => {
                // SAFETY: the layout has room for a panic.
                unsafe { self.body::<Box<Panic>>().write(panic) };
                Outcome::Panicked
            }
        }
    }

    /// Moves the result out. A cancelled task has none.
    ///
    /// # Safety
    /// The caller owns the result, which `outcome` describes, and `T` is the output's type.
    #[inline(always)]
    pub(super) unsafe fn read_result<T>(self, outcome: Outcome) -> Result<T, Option<Box<Panic>>> {
        // SAFETY: `write_result` put it there.
        unsafe {
            match outcome {
                Outcome::Returned => Ok(self.body::<T>().read()),
                Outcome::Panicked => Err(Some(self.body::<Box<Panic>>().read())),
                Outcome::Cancelled => Err(None),
            }
        }
    }

    /// Hands the result to the `JoinHandle`, or drops it if there is none.
    ///
    /// # Safety
    /// The caller is the producer, has written the result, and does not use the task again.
    #[inline(always)]
    pub(super) unsafe fn publish(self, outcome: Outcome) {
        // After the swap another thread may free the block, so no reference to the header
        // is passed down.
        let joiner = &self.header().joiner;
        let word = if joiner.load(Acquire) == DETACHED {
            joiner.store(outcome as u64, Release);
            DETACHED
        } else {
            joiner.swap(outcome as u64, AcqRel)
        };
        if word != NOBODY {
            // SAFETY: as the caller promises.
            unsafe { self.answer(word, outcome) };
        }
    }

    /// # Safety
    /// The caller has just put `outcome` in place of the joiner `word`.
    #[inline(never)]
    unsafe fn answer(self, word: u64, outcome: Outcome) {
        if word == DETACHED {
            // SAFETY: the handle is gone, so the result and the reference are ours.
            unsafe { self.discard(outcome) };
        } else if word & 1 == 1 {
            super::waker::wake(TaskKey(word));
        // SAFETY: the swap made the word ours.
        } else if let Some(waker) = unsafe { Joiner::into_box(word) } {
            contain(|| waker.wake());
        }
    }

    /// Drops the result, and gives up the reference that goes with it.
    ///
    /// # Safety
    /// The caller owns the result, which `outcome` describes, and does not use the task again.
    #[inline(always)]
    pub(super) unsafe fn discard(self, outcome: Outcome) {
        // SAFETY: as the caller promises; the vtable is that of the output's type.
        unsafe {
            if outcome == Outcome::Panicked || self.header().vtable.output_needs_drop {
                (self.header().vtable.discard)(self, outcome);
            }
            self.release();
        }
    }

    /// # Safety
    /// The caller gives up a reference that it owns, and does not use the task again.
    #[inline(always)]
    pub(super) unsafe fn release(self) {
        let references = &self.header().references;
        let is_last = references.load(Acquire) < 2 * REFERENCE
            || references.fetch_sub(REFERENCE, AcqRel) < 2 * REFERENCE;
        if !is_last {
            return;
        }
        self.header().body.write();
        if !super::arena::free_quickly(self) {
            // SAFETY: that was the last reference.
            unsafe { self.free() };
        }
    }

    /// # Safety
    /// Nothing refers to the block.
    #[inline(never)]
    unsafe fn free(self) {
        match self.header().vtable.home {
            Home::Arena(_) => super::arena::free(self),
            // SAFETY: `Promise::new` allocated it with this layout.
            Home::Heap(layout) => unsafe { alloc::dealloc(self.0.as_ptr().cast(), layout) },
        }
    }
}
