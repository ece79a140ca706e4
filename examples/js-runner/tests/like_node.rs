//! Each script prints what `record.sh` saw Node print.

use std::process::Command;

#[test]
fn every_script_prints_what_node_prints() {
    let folder = std::fs::read_dir("tests/scripts").unwrap().map(|entry| entry.unwrap().path());
    let scripts: Vec<_> = folder.filter(|path| path.extension().unwrap() == "cjs").collect();
    assert!(scripts.len() >= 12);
    for script in scripts {
        // On virtual time, so that a loaded machine cannot reorder timers.
        let mut command = Command::new(env!("CARGO_BIN_EXE_phaseloop-js"));
        let output = command.arg("--virtual-time").arg(&script).output().unwrap();
        let [stdout, stderr] =
            [output.stdout, output.stderr].map(|text| String::from_utf8(text).unwrap());
        let printed = format!("{stdout}exit {}\n", output.status.code().expect(&stderr));
        let expected = std::fs::read_to_string(script.with_extension("txt")).unwrap();
        assert_eq!(printed, expected, "{}\n{stderr}", script.display());
    }
}
