//! The command line: a few options of our own among those that go to cargo.

use std::ffi::{OsStr, OsString};
use std::path::PathBuf;

use clap::error::ErrorKind;
use clap::{Arg, ArgAction, ArgMatches, Command, value_parser};

/// The options that reach the tests, and the variable that carries each.
const VARIABLES: [(&str, &str); 4] = [
    ("explore", "PHASELOOP_EXPLORE"),
    ("seed", "PHASELOOP_SEED"),
    ("order", "PHASELOOP_ORDER"),
    ("replay", "PHASELOOP_REPLAY"),
];

/// What is built. Each kind has its own features and target folder.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Kind {
    Test,
    Build,
}

impl Kind {
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Test => "test",
            Self::Build => "build",
        }
    }
}

/// What the user asked for.
#[derive(Debug)]
pub(crate) struct Invocation {
    /// cargo's command, such as `test`.
    pub(crate) command: String,
    pub(crate) kind: Kind,
    pub(crate) manifest_path: Option<PathBuf>,
    pub(crate) target_dir: Option<PathBuf>,
    pub(crate) is_locked: bool,
    pub(crate) is_offline: bool,
    /// The values of `--config`.
    pub(crate) config: Vec<OsString>,
    /// The environment that tells the tests our own options.
    pub(crate) variables: Vec<(&'static str, String)>,
    /// All other arguments, in their order.
    pub(crate) rest: Vec<OsString>,
}

impl Invocation {
    /// Whether one of our options sets this variable for the tests.
    pub(crate) fn sets(&self, variable: &str) -> bool {
        self.variables.iter().any(|(name, _)| *name == variable)
    }

    /// Whether any of these is among the other arguments, with or without a value.
    pub(crate) fn passes_on(&self, names: &[&str]) -> bool {
        let mut given =
            self.rest.iter().filter_map(|argument| argument.to_str()?.split('=').next());
        given.any(|name| names.contains(&name))
    }
}

fn flag(name: &'static str) -> Arg {
    Arg::new(name).long(name).action(ArgAction::SetTrue)
}

fn option(name: &'static str, value: &'static str) -> Arg {
    Arg::new(name).long(name).value_name(value).allow_negative_numbers(true)
}

fn number(least: u64) -> impl Fn(&str) -> Result<String, String> + Clone {
    move |text| match text.trim().replace('_', "").parse::<u64>() {
        Ok(number) if number >= least => Ok(number.to_string()),
        _ => Err(format!("it must be a whole number from {least} up")),
    }
}

fn order(text: &str) -> Result<String, &'static str> {
    let word = text.trim().to_lowercase();
    if word == "any" || word == "node" { Ok(word) } else { Err("it must be `any` or `node`") }
}

fn test_options() -> [Arg; 5] {
    [
        option("explore", "N").value_parser(number(1)).help("Run each test under N schedules"),
        option("seed", "S").value_parser(number(0)).help("The seed of the search [default: 0]"),
        option("order", "any|node")
            .value_parser(order)
            .help("The schedules to try [default: any for tokio's tests, node for phaseloop's]"),
        option("replay", "VALUE").help("Repeat the schedule that a failure printed"),
        flag("allow-task-panics").help("Let a test pass although a detached task panicked"),
    ]
}

fn subcommand(name: &'static str, about: &'static str) -> Command {
    // The options of cargo's that bear on the shadow too.
    let shared = [
        option("manifest-path", "PATH").value_parser(value_parser!(PathBuf)),
        option("target-dir", "FOLDER").value_parser(value_parser!(PathBuf)),
        option("config", "VALUE").value_parser(value_parser!(OsString)).action(ArgAction::Append),
        flag("locked"),
        flag("offline"),
        flag("frozen"),
    ];
    Command::new(name)
        .about(about)
        .args_override_self(true)
        .args(shared.map(|arg| arg.hide(true)))
        .after_help(format!("All other arguments go to cargo: see `cargo {name} --help`."))
}

fn definition() -> Command {
    Command::new("cargo-phaseloop")
        .bin_name("cargo phaseloop")
        .version(env!("CARGO_PKG_VERSION"))
        .about("Runs cargo with every crate's tokio replaced by phaseloop")
        .subcommand_required(true)
        .arg_required_else_help(true)
        .subcommands([
            subcommand("test", "Run the tests").alias("t").args(test_options()),
            subcommand("nextest", "Run the tests with cargo-nextest").args(test_options()),
            subcommand("run", "Run a program").alias("r"),
            subcommand("build", "Compile").alias("b"),
            subcommand("check", "Check for errors").alias("c"),
            subcommand("clippy", "Check for errors and lints"),
            subcommand("bench", "Run the benchmarks"),
            subcommand("tree", "Show the dependencies"),
        ])
}

/// Exits with a message if the command line is wrong.
pub(crate) fn parse() -> Invocation {
    // cargo passes the subcommand's name first.
    let mut arguments = std::env::args_os().skip(1).peekable();
    arguments.next_if(|first| first == "phaseloop");
    parse_from(arguments).unwrap_or_else(|error| error.exit())
}

fn parse_from(mut arguments: impl Iterator<Item = OsString>) -> Result<Invocation, clap::Error> {
    let mut definition = definition();
    let mut known = vec![OsString::from("cargo-phaseloop")];
    let mut rest = Vec::new();
    known.extend(arguments.next());
    if let Some(command) = known.get(1).and_then(|name| definition.find_subcommand(name)) {
        // clap cannot pass over options that it does not know, so it is given only its own.
        while let Some(argument) = arguments.next() {
            match values_after(command, &argument) {
                Some(count) => {
                    known.push(argument);
                    known.extend(arguments.by_ref().take(count));
                }
                None if argument == "--" => {
                    rest.push(argument);
                    rest.extend(arguments.by_ref());
                }
                None => rest.push(argument),
            }
        }
    } else {
        known.extend(arguments);
    }
    let matches = definition.try_get_matches_from_mut(known)?;
    let (command, matches) = matches.subcommand().expect("one is required");
    let kind = if matches!(command, "test" | "nextest") { Kind::Test } else { Kind::Build };
    let variables = if kind == Kind::Test { variables(matches) } else { Vec::new() };
    if variables.iter().any(|(_, value)| value.trim().is_empty()) {
        let message = "`--replay` needs the value that a failed exploration printed";
        return Err(definition.error(ErrorKind::InvalidValue, message));
    }
    Ok(Invocation {
        command: command.to_owned(),
        kind,
        manifest_path: matches.get_one("manifest-path").cloned(),
        target_dir: matches.get_one("target-dir").cloned(),
        is_locked: matches.get_flag("locked") || matches.get_flag("frozen"),
        is_offline: matches.get_flag("offline") || matches.get_flag("frozen"),
        config: matches.get_many("config").into_iter().flatten().cloned().collect(),
        variables,
        rest,
    })
}

/// How many further arguments belong to `argument`, if it is an option that `command` knows.
fn values_after(command: &Command, argument: &OsStr) -> Option<usize> {
    if argument == "--help" || argument == "-h" {
        return Some(0);
    }
    let text = argument.to_string_lossy();
    let name = text.strip_prefix("--")?.split('=').next();
    let option = command.get_arguments().find(|option| option.get_long() == name)?;
    Some(usize::from(option.get_action().takes_values() && !text.contains('=')))
}

fn variables(matches: &ArgMatches) -> Vec<(&'static str, String)> {
    let value = |(name, variable)| Some((variable, matches.get_one::<String>(name)?.clone()));
    let mut variables: Vec<_> = VARIABLES.into_iter().filter_map(value).collect();
    if matches.get_flag("allow-task-panics") {
        variables.push(("PHASELOOP_ALLOW_TASK_PANICS", "1".to_owned()));
    }
    variables
}

#[cfg(test)]
mod tests {
    use super::*;

    fn parse(line: &str) -> Result<Invocation, clap::Error> {
        parse_from(line.split(' ').map(OsString::from))
    }

    #[test]
    fn our_options_are_taken_from_among_cargos_up_to_the_double_dash() {
        let line = "t -p a --explore 1_000 name --order=ANY --frozen --lib -- --seed 3 --help";
        let invocation = parse(line).unwrap();
        assert_eq!(invocation.command, "test");
        assert_eq!(invocation.rest, ["-p", "a", "name", "--lib", "--", "--seed", "3", "--help"]);
        let expected = [("PHASELOOP_EXPLORE", "1000".into()), ("PHASELOOP_ORDER", "any".into())];
        assert_eq!(invocation.variables, expected);
        assert!(invocation.is_locked && invocation.is_offline);
    }

    #[test]
    fn a_bad_value_is_refused_by_name() {
        for (line, expected) in [
            ("test --explore 0", "from 1 up"),
            ("test --explore", "--explore"),
            ("test --seed -1", "from 0 up"),
            ("test --order fifo", "`any` or `node`"),
            ("test --replay=", "--replay"),
            ("publish", "publish"),
        ] {
            let message = parse(line).unwrap_err().to_string();
            assert!(message.contains(expected), "{line}: {message}");
        }
    }
}
