//! JSON, SARIF, and text that stays plain. [`run`] checks every output for control characters.

use serde_json::json;

use crate::{Folder, PTX, RACE, SOURCE, run};

#[test]
fn json_has_just_the_stated_fields() {
    let folder = Folder::new();
    let outcome = folder.check(&format!("{RACE} --format json")).exits(1);
    let mut race = outcome.json()["findings"][0].take();
    assert!(race["message"].take().as_str().unwrap().contains("tile"));
    race["sites"].as_array_mut().unwrap().sort_by_key(|site| site["line"].as_u64());
    let sites = [7, 9].map(|line| json!({ "file": "kernels.cu", "line": line }));
    let expected =
        json!({ "kind": "shared-race", "severity": "error", "message": null, "sites": sites });
    assert_eq!(race, expected);
}

#[test]
fn printf_stays_out_of_a_document() {
    let (folder, flags) = (Folder::new(), "--kernel shout --grid 2 --block 1");
    folder.check(flags).exits(0).says("[2Jblock 0\n").says("[2Jblock 1\n");
    let outcome = folder.check(&format!("{flags} --format json")).exits(0);
    assert_eq!(outcome.json(), json!({ "findings": [] }));
    assert!(outcome.stderr.contains("block 1"));
}

#[test]
fn sarif_has_paths_from_the_root_of_the_repository() {
    let folder = Folder::new();
    folder.write(".git/HEAD", "");
    folder.write("my gpu/k#1.cu", SOURCE);
    folder.write("my gpu/k.ptx", PTX.replace("kernels.cu", "k#1.cu"));
    let mut command = folder.command("k.ptx", &format!("{RACE} --format sarif"));
    let log = run(command.current_dir(folder.path("my gpu"))).exits(1).json();
    assert_eq!(log["version"], "2.1.0");
    assert_eq!(log["runs"][0]["tool"]["driver"]["rules"][0]["id"], "shared-race");
    let rule = &log["runs"][0]["tool"]["driver"]["rules"][0];
    assert!(
        ["shortDescription", "fullDescription", "help"]
            .iter()
            .all(|it| rule[it]["text"].is_string())
    );
    let result = &log["runs"][0]["results"][0];
    assert_eq!([&result["ruleId"], &result["level"]], ["shared-race", "error"]);
    let places = ["locations", "relatedLocations"].map(|key| &result[key][0]["physicalLocation"]);
    assert_eq!(places[0]["artifactLocation"]["uri"], "my%20gpu/k%231.cu");
    let mut lines = places.map(|place| place["region"]["startLine"].as_u64().unwrap());
    lines.sort_unstable();
    assert_eq!(lines, [7, 9]);
    let region = json!({ "startLine": 9, "startColumn": 5, "endLine": 9, "endColumn": 45 });
    assert_eq!(places[0]["region"], region);
    let link = format!("[line 7]({})", result["relatedLocations"][0]["id"]);
    assert!(result["message"]["text"].as_str().unwrap().contains(&link), "{result}");
}

#[test]
fn text_from_the_file_stays_plain() {
    let folder = Folder::new();
    let name = "\u{1b}[31m\u{9b}\u{202e}.cu";
    folder.write("kernels.ptx", PTX.replace("kernels.cu", name));
    folder.write(name, SOURCE.replace("threadIdx.x];", "threadIdx.x]; // \u{1b}]0;title\u{7}"));
    for format in ["human", "json", "sarif"] {
        let stdout = folder.check(&format!("{RACE} --format {format}")).exits(1).stdout;
        assert!(!stdout.contains('\u{202e}') && !stdout.contains("\\u001b"), "{stdout}");
    }
    folder.check("--kernel \u{1b}[2J").refuses("no kernel");
    folder.check("--arg \u{1b}[2J").refuses("--arg");
}
