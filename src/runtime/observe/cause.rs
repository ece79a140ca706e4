//! The kinds of wait, and what each means to reports and to a paused clock.

/// What a wait is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[allow(dead_code, reason = "which causes occur depends on the features and the system")]
pub(crate) enum Cause {
    Timer,
    /// A timer that may fire only after a poll for I/O at or past its deadline.
    Timeout,
    NextTick,
    Microtask,
    Immediate,
    Hook,
    Close,
    Pending,
    Readable,
    Writable,
    /// I/O that has used up its budget.
    Budget,
    Job,
    /// A request to the disk of a simulated host.
    Disk,
    Child,
    /// A child that holds the loop, awaited or not.
    RunningChild,
    Signal,
    Wakeup,
    FileChange,
    KeepAlive,
    Hold,
    /// A call of `time::advance` that is under way.
    Advance,
}

/// All that the loop and its reports need to know of a [`Cause`].
pub(crate) struct Description {
    /// Completes "the task waits for".
    noun: &'static str,
    /// Whether a paused clock must wait for the event in real time. For a descriptor that depends on
    /// its peer.
    is_real_work: bool,
    /// Whether the wait comes with one for a descriptor that is not the user's, which a dump hides.
    pub(crate) has_inner_descriptor: bool,
}

impl Cause {
    #[inline(always)]
    pub(crate) const fn describe(self) -> Description {
        const fn plain(noun: &'static str) -> Description {
            Description { noun, is_real_work: false, has_inner_descriptor: false }
        }
        const fn real_work(noun: &'static str) -> Description {
            Description { is_real_work: true, ..plain(noun) }
        }
        const fn over_a_descriptor(description: Description) -> Description {
            Description { has_inner_descriptor: true, ..description }
        }
        match self {
            Self::Timer => plain("a timer"),
            Self::Timeout => plain("a timeout"),
            Self::NextTick => plain("a next tick"),
            Self::Microtask => plain("a microtask"),
            Self::Immediate => plain("an immediate"),
            Self::Hook => plain("a hook"),
            Self::Close => plain("a close"),
            Self::Pending => plain("a failure to be reported"),
            Self::Readable => plain("a readable descriptor"),
            Self::Writable => plain("a writable descriptor"),
            Self::Budget => plain("a new I/O budget"),
            Self::Job => real_work("a pool job"),
            Self::Disk => plain("a disk request"),
            Self::Child => over_a_descriptor(real_work("a child process")),
            Self::RunningChild => over_a_descriptor(plain("a running child process")),
            Self::Signal => over_a_descriptor(plain("a signal")),
            Self::Wakeup => plain("a wakeup"),
            Self::FileChange => over_a_descriptor(plain("a file change")),
            Self::KeepAlive => plain("a `keep_alive` guard"),
            Self::Hold => real_work("a `time::hold` guard"),
            Self::Advance => plain("a `time::advance`"),
        }
    }

    #[inline(always)]
    pub(crate) fn is_timer(self) -> bool {
        matches!(self, Self::Timer | Self::Timeout)
    }

    pub(crate) fn noun(self) -> &'static str {
        self.describe().noun
    }

    #[inline(always)]
    pub(crate) fn is_real_work(self) -> bool {
        self.describe().is_real_work
    }
}
