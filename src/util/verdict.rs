//! Whether the output of a main function or a test's body is a failure.
//!
//! It is one if `Termination` would report it as one. That trait can tell only by consuming the
//! value, which the process or the harness has yet to print, so [`Known`] mirrors std's
//! implementations by reference. The rest of this file finds a type's way there.

use std::any::{Any, type_name};
use std::convert::Infallible;
use std::error::Error;
use std::hash::{BuildHasher, BuildHasherDefault, DefaultHasher};
use std::io;
use std::mem::discriminant;
use std::process::{ExitCode, Termination};

/// What can be told of an output without consuming it.
#[derive(Debug)]
pub enum Verdict<T> {
    /// It is a success, or its type has no failures.
    Success,
    /// The process or the harness would report a failure.
    Failure,
    /// Only this function can tell, by consuming the output.
    Sealed(fn(T) -> ExitCode),
    /// It holds an `ExitCode` that is out of reach.
    Unreadable,
}

/// Gives the verdict on an output.
pub type Judge<T> = fn(&T) -> Verdict<T>;

impl<T> Verdict<T> {
    fn failure_if(is_failure: bool) -> Self {
        if is_failure { Self::Failure } else { Self::Success }
    }

    pub(crate) fn is_failure(&self) -> bool {
        matches!(self, Self::Failure)
    }
}

/// std's `Termination` types.
pub trait Known {
    /// Whether `report` would give anything but `SUCCESS`.
    fn is_failure(&self) -> bool {
        false
    }
}

impl Known for () {}
impl Known for Infallible {}
impl Known for <fn() -> ! as Function>::Output {}

/// The only stable way to name `!`, which is the output of an `impl Termination` that diverges.
pub trait Function {
    /// What it returns.
    type Output;
}

impl<T> Function for fn() -> T {
    type Output = T;
}

impl Known for ExitCode {
    fn is_failure(&self) -> bool {
        *self != Self::SUCCESS
    }
}

impl<T: Known, E> Known for Result<T, E> {
    fn is_failure(&self) -> bool {
        self.as_ref().map_or(true, T::is_failure)
    }
}

/// For the attributes, which see the output's type. `(&&&Output(&value)).verdict()` picks the first
/// implementation of [`Judged`] that fits, so it sees through aliases and accepts every type.
#[derive(Debug)]
pub struct Output<'a, T>(pub &'a T);

/// See [`Output`].
pub trait Judged<T> {
    /// The verdict on the output.
    fn verdict(&self) -> Verdict<T>;
}

impl<T: Known> Judged<T> for &&Output<'_, T> {
    fn verdict(&self) -> Verdict<T> {
        Verdict::failure_if(self.0.is_failure())
    }
}

impl<T: Termination> Judged<T> for &Output<'_, T> {
    fn verdict(&self) -> Verdict<T> {
        if is_err(self.0) { Verdict::Failure } else { Verdict::Sealed(T::report) }
    }
}

impl<T> Judged<T> for Output<'_, T> {
    fn verdict(&self) -> Verdict<T> {
        Verdict::failure_if(is_err(self.0))
    }
}

/// For generic code, which may ask no bound of an output. It can look inside an `Ok` only if it
/// can name the type, so only if the error is one of std's.
pub(crate) fn judge_any<T: Any>(output: &T) -> Verdict<T> {
    // An exploration asks after every run, and mostly of this type.
    if (output as &dyn Any).is::<()>() {
        return Verdict::Success;
    } else if is_err(output) {
        return Verdict::Failure;
    }
    let exit_code = || type_name::<Result<ExitCode, ()>>().trim_end_matches("()>");
    match (size_of::<T>() > 0).then(|| as_known(output)).flatten() {
        Some(known) => Verdict::failure_if(known.is_failure()),
        None if type_name::<T>().starts_with(exit_code()) => Verdict::Unreadable,
        None => Verdict::Success,
    }
}

fn as_known(output: &dyn Any) -> Option<&dyn Known> {
    fn cast<T: Known + Any>(output: &dyn Any) -> Option<&dyn Known> {
        Some(output.downcast_ref::<T>()?)
    }
    fn with_error<E: Any>(output: &dyn Any) -> Option<&dyn Known> {
        cast::<Result<ExitCode, E>>(output)
            .or_else(|| cast::<Result<Result<(), E>, E>>(output))
            .or_else(|| cast::<Result<Result<ExitCode, E>, E>>(output))
    }
    let casts = [
        cast::<ExitCode>,
        with_error::<io::Error>,
        with_error::<Box<dyn Error>>,
        with_error::<Box<dyn Error + Send + Sync>>,
        with_error::<String>,
        with_error::<&str>,
        with_error::<()>,
        with_error::<Infallible>,
    ];
    casts.into_iter().find_map(|cast| cast(output))
}

/// Knows a `Result` by its type's name, and an `Err` by its discriminant.
fn is_err<T>(output: &T) -> bool {
    let path = |name: &'static str| name.bytes().take_while(|byte| *byte != b'<');
    let hasher = BuildHasherDefault::<DefaultHasher>::new();
    path(type_name::<T>()).eq(path(type_name::<Result<(), ()>>()))
        && hasher.hash_one(discriminant(output))
            == hasher.hash_one(discriminant(&Err::<(), ()>(())))
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Checks both ways to a verdict against `Termination` itself.
    macro_rules! assert_agreement {
        ($($output:expr),* $(,)?) => {$(
            let output = $output;
            let verdicts = [judge_any(&output), (&&&Output(&output)).verdict()];
            let is_failure = output.report() != ExitCode::SUCCESS;
            assert_eq!(verdicts.map(|it| it.is_failure()), [is_failure; 2], stringify!($output));
        )*};
    }

    #[test]
    fn a_verdict_is_what_termination_would_report() {
        type Boxed<T> = Result<T, Box<dyn Error>>;
        assert_agreement!(
            (),
            ExitCode::SUCCESS,
            ExitCode::from(3),
            Boxed::Ok(()),
            Boxed::<()>::Err("no".into()),
            Boxed::Ok(ExitCode::SUCCESS),
            Boxed::Ok(ExitCode::FAILURE),
            io::Result::Ok(ExitCode::FAILURE),
            Boxed::Ok(Boxed::<()>::Err("no".into())),
            Boxed::Ok(Boxed::Ok(ExitCode::FAILURE)),
            Err::<Infallible, u8>(0),
        );
    }

    #[test]
    fn other_types_fail_only_as_an_err() {
        assert!(judge_any(&Err::<String, ()>(())).is_failure());
        assert!(!judge_any(&Ok::<String, ()>("".into())).is_failure());
        assert!(!judge_any(&Some(Err::<(), ()>(()))).is_failure() && !judge_any(&1).is_failure());
        assert!(matches!(judge_any(&Ok::<_, [u8; 3]>(ExitCode::SUCCESS)), Verdict::Unreadable));
    }
}
