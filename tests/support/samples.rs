//! Generated texts of each kind that a result can be, at any size.

/// A word that each sample holds once, in its record number [`NEEDLE_AT`].
pub const NEEDLE: &str = "zeppelin";
const NEEDLE_AT: usize = 77;
const WORDS: [&str; 7] = ["harbour", "lantern", "meadow", "copper", "violin", "thistle", "glacier"];

/// A text is `head`, then `record` again and again with `between` between, then `tail`. In a record,
/// `§` stands for its number, `¤` for a word and `¢` for one of three colours.
#[derive(Clone, Copy)]
pub struct Sample {
    pub name: &'static str,
    pub kind: &'static str,
    head: &'static str,
    record: &'static str,
    between: &'static str,
    tail: &'static str,
}

const fn lines(name: &'static str, kind: &'static str, head: &'static str, record: &'static str) -> Sample {
    Sample { name, kind, head, record, between: "\n", tail: "\n" }
}

const fn list(name: &'static str, kind: &'static str, [head, record, tail]: [&'static str; 3]) -> Sample {
    Sample { name, kind, head, record, between: ", ", tail }
}

const OBJECT: &str = r#"{"id": §, "name": "¤ é§", "colour": "¢"}"#;

pub const SAMPLES: &[Sample] = &[
    lines("prose", "text", "", "On the first morning, we walked to the ¤ once more, and counted § boats"),
    list("json", "json", [r#"{"next": null, "the items": ["#, OBJECT, "]}"]),
    list(
        "json in a string",
        "json",
        [r#"{"body": "["#, r#"{\"id\": §, \"name\": \"¤\", \"colour\": \"¢\"}"#, r#"]"}"#],
    ),
    list("json after a sentence", "text", ["Voilà, all of them: [", OBJECT, "]"]),
    list("cut-off json", "text", ["[", OBJECT, r#", {"id": 1, "na"#]),
    Sample { between: ",\n", ..list("fenced json", "text", ["```json\n[\n", OBJECT, "\n]\n```"]) },
    lines("json lines", "jsonl", "", OBJECT),
    Sample { tail: "\n{\"id", ..lines("cut-off json lines", "text", "", OBJECT) },
    lines("json blocks", "jsonl", "", "{\n  \"id\": §,\n  \"name\": \"¤\"\n}"),
    list("python dicts", "python", ["[", "{'id': §, 'name': '¤', 'tags': {'¢'}, 'state': <State.ON: 1>}", "]"]),
    list(
        "python tuples",
        "python",
        ["[", "(§, '¤', '¢', Decimal('1.50'), datetime.datetime(2020, 1, 2, 3, 4), None)", "]"],
    ),
    lines("csv", "table", "id,name,colour\n", "§,\"¤, é\",¢"),
    lines("tsv", "table", "id\tname\tcolour\n", "§\t¤\t¢"),
    lines("ragged csv", "table", "id,name,colour,note\n", "§,¤,¢\n§,x\n§,x,red,y,z"),
    lines("spreadsheet csv", "table", "\u{feff}Stock list;;\r\n;;\r\nid;name;colour\r\n", "§;¤;¢\r"),
    lines("fenced csv", "table", "```csv\nid, name, colour\n  \nn/a, x, red\n", "§, ¤, ¢"),
    lines("markdown table", "table", "# Stock\n\n| id | name | colour |\n|---|---|---|\n", "| § | ¤ | ¢ |"),
    lines("psql", "table", " id | name | colour\n----+------+-------\n", " § | ¤ | ¢"),
    lines(
        "aligned",
        "table",
        "IMAGE   PORTS    NAME\n",
        "nginx            ¤-§\nredis   80/tcp   ¢\nredis   81/tcp   ¢",
    ),
    lines("log", "log", "", "2024-01-02 10:00:00,123 INFO job § took the ¤\n2024-01-02 10:00:01,456 ERROR no ¢ paint"),
    lines("access log", "log", "", r#"client§ - - [10/Oct/2024:13:55:36 +0000] "GET /¤/§ HTTP/1.1" 200 §"#),
    lines(
        "markdown",
        "markdown",
        "# Guide\n\n",
        "## Step §\n\nPaint the ¤ and wait.\n\n```js\nconst paint = mix('¢');\nuse(paint);\n```\n",
    ),
    lines(
        "html",
        "html",
        "<!doctype html>\n<title>Guide</title>\n",
        "<h2>Step §</h2><p>Paint the <b>¤</b> ¢ &amp; wait.</p>",
    ),
    lines("snapshot", "snapshot", "", "- heading \"Step §\" [level=2] [ref=e§]\n  - button \"Paint the ¤\" [ref=b§]"),
    lines(
        "diff",
        "diff",
        "",
        "diff --git a/part§.rs b/part§.rs\n--- a/part§.rs\n+++ b/part§.rs\n@@ -1,2 +1,2 @@\n keep();\n-old();\n+paint(¤);",
    ),
    lines(
        "git log",
        "gitlog",
        "",
        "commit abcdef0§\nAuthor: ¢ <¢@example.com>\nDate:   Tue Jan 2 2024\n\n    Paint the ¤\n",
    ),
    lines("rust", "code", "", "pub fn step_§(wall: &Wall) -> bool {\n    wall.paint(\"¤\")\n}\n"),
    lines("python", "code", "import os\n\n", "def step_§(wall):\n    done = wall.paint('¤')\n    return done\n"),
    lines("javascript", "code", "", "export const step§ = (wall) => {\n  return wall.paint('¤');\n};\n"),
    lines(
        "c",
        "code",
        "#include <stdio.h>\n",
        "static int step_§(struct wall *wall)\n{\n\treturn paint(wall, \"¤\");\n}\n",
    ),
    lines("go", "code", "package paint\n\n", "func Step§(wall *Wall) error {\n\treturn wall.Paint(\"¤\")\n}\n"),
    lines("grep", "text", "", "src/part§.rs:§:    paint(\"¤\");"),
    lines("files", "files", "", "/srv/site/¢/¤/part§.txt"),
    lines("chinese", "text", "", "第§天，我们沿着河边走到 ¤ 附近，看见许多船停在岸边。"),
    lines("russian", "text", "", "В день § мы дошли до ¤ пешком, и там стояли лодки, которых раньше не было"),
];

impl Sample {
    pub fn named(name: &str) -> Self {
        *SAMPLES.iter().find(|sample| sample.name == name).unwrap()
    }

    /// At least this many bytes, and one record more at most.
    pub fn text(&self, bytes: usize) -> String {
        let mut text = self.head.to_owned();
        for number in 0.. {
            let word = if number == NEEDLE_AT { NEEDLE } else { WORDS[number % WORDS.len()] };
            let colour = ["red", "green", "blue"][number % 3];
            text += &self.record.replace('§', &number.to_string()).replace('¤', word).replace('¢', colour);
            if text.len() >= bytes {
                break;
            }
            text += self.between;
        }
        text + self.tail
    }
}

impl std::fmt::Debug for Sample {
    fn fmt(&self, formatter: &mut std::fmt::Formatter) -> std::fmt::Result {
        formatter.write_str(self.name)
    }
}
