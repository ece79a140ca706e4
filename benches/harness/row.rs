//! What a row of the tables is.

#[derive(Clone)]
pub(crate) struct Row {
    /// `group/name`.
    pub(crate) name: String,
    /// The sampler's arguments. Neighbouring rows with the same job share their samples.
    pub(crate) job: String,
    /// Which of the sampler's figures the row shows.
    pub(crate) metric: &'static str,
    pub(crate) unit: Unit,
    pub(crate) target: Target,
    /// Whether peers other than tokio run by default.
    pub(crate) all_peers: bool,
    /// Whether it measures memory with the counting allocator.
    pub(crate) counted: bool,
    pub(crate) charted: bool,
    /// Its size, if it is one of a series whose growth is checked.
    pub(crate) series_size: Option<usize>,
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) struct Unit {
    pub(crate) label: &'static str,
    pub(crate) more_is_better: bool,
}

#[derive(Clone, Copy)]
pub(crate) enum Target {
    /// At least this many times as good.
    Times(f64, Against),
    /// This figure or better.
    Figure(f64),
}

#[derive(Clone, Copy)]
pub(crate) enum Against {
    Best,
    BestOnEpoll,
    Peer(&'static str),
}

impl Target {
    pub(crate) const MATCH_TOKIO: Target = Target::Times(1.0, Against::Peer("tokio"));
}

impl Unit {
    pub(crate) const fn cost(label: &'static str) -> Unit {
        Unit { label, more_is_better: false }
    }

    pub(crate) const fn gain(label: &'static str) -> Unit {
        Unit { label, more_is_better: true }
    }

    /// How many times as good `figure` is as `other`.
    pub(crate) fn ratio(self, figure: f64, other: f64) -> f64 {
        if self.more_is_better { figure / other } else { other / figure }
    }

    pub(crate) fn is_better(self, figure: f64, other: f64) -> bool {
        if self.more_is_better { figure > other } else { figure < other }
    }

    pub(crate) fn best<T>(
        self,
        items: impl Iterator<Item = T>,
        figure: impl Fn(&T) -> f64,
    ) -> Option<T> {
        items.reduce(|a, b| if self.is_better(figure(&b), figure(&a)) { b } else { a })
    }
}

impl Row {
    /// Nanoseconds per operation, beside tokio, with the target of matching it.
    pub(crate) fn new(name: impl Into<String>, job: impl Into<String>) -> Row {
        Row {
            name: name.into(),
            job: job.into(),
            metric: "ns",
            unit: Unit::cost("ns"),
            target: Target::MATCH_TOKIO,
            all_peers: false,
            counted: false,
            charted: false,
            series_size: None,
        }
    }

    /// Sets a target, and brings in all the peers.
    pub(crate) fn times(self, factor: f64, against: Against) -> Row {
        Row { target: Target::Times(factor, against), all_peers: true, ..self }
    }

    pub(crate) fn reaching(self, figure: f64) -> Row {
        Row { target: Target::Figure(figure), ..self }
    }

    pub(crate) fn showing(self, metric: &'static str, unit: Unit) -> Row {
        Row { metric, unit, ..self }
    }

    pub(crate) fn charted(self) -> Row {
        Row { charted: true, ..self }
    }

    pub(crate) fn group(&self) -> &str {
        self.name.split_once('/').map_or("", |(group, _)| group)
    }

    pub(crate) fn suite(&self) -> &str {
        self.job.split_once('/').map_or("", |(suite, _)| suite)
    }
}
