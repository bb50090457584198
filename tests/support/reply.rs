//! One message from the proxy, as bytes and as JSON, with the shapes that the interface promises.

use std::fmt;

use serde_json::Value;

pub struct Reply {
    pub line: String,
    pub json: Value,
}

impl Reply {
    /// Every line is parsed, so every test also checks that stdout carries only the protocol.
    pub fn parse(line: Vec<u8>) -> Self {
        let line = String::from_utf8(line).expect("stdout is UTF-8");
        let json: Value = serde_json::from_str(&line).unwrap_or_else(|error| panic!("{error} in {line}"));
        assert_eq!(json["jsonrpc"], "2.0", "{line}");
        Self { line, json }
    }

    #[track_caller]
    pub fn result(&self) -> &Value {
        assert!(self.json["result"].is_object(), "{self:?}");
        &self.json["result"]
    }

    pub fn error_code(&self) -> Option<i64> {
        self.json["error"]["code"].as_i64()
    }

    /// The text blocks of a tool's result.
    #[track_caller]
    pub fn texts(&self) -> Vec<&str> {
        self.result()["content"].as_array().unwrap().iter().filter_map(|block| block["text"].as_str()).collect()
    }

    /// The JSON in the first text block.
    #[track_caller]
    pub fn header(&self) -> Value {
        serde_json::from_str(self.texts()[0]).unwrap_or_else(|_| panic!("no header in {self:?}"))
    }

    #[track_caller]
    pub fn result_ref(&self) -> String {
        self.header()["result_ref"].as_str().unwrap_or_else(|| panic!("no ref in {self:?}")).into()
    }

    /// Whether the first block warns of a prompt injection.
    #[track_caller]
    pub fn is_labelled(&self) -> bool {
        serde_json::from_str::<Value>(self.texts()[0])
            .is_ok_and(|first| first["warning"] == "possible_prompt_injection")
    }

    /// The refusal's object, given that it is whole and has this code.
    #[track_caller]
    pub fn refusal(&self, code: &str) -> Value {
        let header = self.header();
        assert!(header["error"] == code && self.result()["isError"] == true, "expected {code}, not {self:?}");
        let is_whole =
            header["message"].is_string() && header["hint"].is_string() && header["upstream_invoked"].is_boolean();
        assert!(is_whole, "{self:?}");
        header
    }
}

impl fmt::Debug for Reply {
    fn fmt(&self, formatter: &mut fmt::Formatter) -> fmt::Result {
        formatter.write_str(&self.line[..self.line.floor_char_boundary(1000)])
    }
}
