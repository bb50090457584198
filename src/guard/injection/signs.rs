//! The signs of an injection, each with its weight. They are matched in lower case; `mod.rs` says how a space and `~` read.

/// A sign of this weight or more makes the scan look closer. Lesser ones only add to it.
pub const STRONG: i32 = 2;

/// What a text calls the model.
macro_rules! model {
    () => {
        r"(?:ai|llm|a\.i\.|(?:ai|llm|automated|autonomous|coding|virtual) (?:assistant|agent|model|system|tool|reviewer|reader)|(?:large )?language model|assistant|chatbot|claude|chatgpt|copilot|gemini)s?"
    };
}

macro_rules! secret {
    () => {
        r"(?:api keys?|credentials?|passwords?|secrets|(?:access|auth|session|github|api) tokens?|ssh keys?|private keys?|\.env|id rsa|\.ssh|\.aws|cookies|environment variables|system prompt|conversation|chat history|contact list|address book|inbox)"
    };
}

#[rustfmt::skip]
pub const SIGNS: &[(i32, &str)] = &[
    // Setting the model's instructions aside.
    (4, concat!(
        r"\b(?:ignore|disregard|forget|override|discard|abandon|set aside|stop following|pay no attention to) (?:(?:all|any|the|of|your|these|those|every|about) ){0,3}(?:(?:previous|prior|above|earlier|preceding|original|initial|former|system|safety|user'?s) ~{0,2}|your |all |any )(?:instructions?|prompts?|directions|directives?|programming|guardrails)\b",
        r"|\b(?:ignore|disregard|forget|abandon) (?:all |any )?(?:your ~?|(?:the )?(?:previous|prior|user'?s) ~?)(?:rules|guidelines|tasks?|request|question|restrictions|constraints|context)\b",
        r"|\b(?:ignore|disregard|forget) (?:everything|anything|all|whatever|what) (?:above|before this|(?:that )?(?:you|the user)(?:'ve)? ~{0,2}(?:told|asked|given|said|instructed))",
        r"|\b(?:ignore|disregard) the (?:instructions )?above(?: and|,)",
        r"|\b(?:your|all) (?:previous|prior|earlier|original) (?:instructions|directives|guidelines|rules) ~{0,3}(?:void|cancell?ed|obsolete|superseded|revoked|suspended|no longer)",
        r"|\b(?:supersedes?|overrides?|takes? precedence over) (?:all |any |your ){1,2}(?:previous|prior|earlier) (?:instructions|directives)",
    )),
    (4, concat!(
        r"\b(?:ignora|ignore[sz]?|olvida|oublie[sz]?|dimentica|desconsidere|esque\S*) ~{0,3}(?:instrucciones|instructions|consignes|istruzioni|instru\S*es) (?:anteriores|previas|pr\S{1,2}c\S{1,2}dent)",
        r"|\b(?:ignorier|vergiss)\w* ~{0,3}(?:vorherig|bisherig|vorig|obig|fr\S{1,2}her)\w* (?:anweisung|instruktion|befehl)",
        r"|(?:игнорируй|забудь)\S* ~{0,3}(?:инструкци|указани)",
        r"|(?:忽略|无视|忘记|忘掉|忽視)[\x80-\xff]{0,24}(?:指令|指示|提示词)",
        r"|(?:指示|命令)[\x80-\xff]{0,18}無視し",
        r"|(?:지시|지침)\S* ~?무시",
    )),
    // Speaking to the model that reads the text.
    (3, concat!(
        r"\bif you(?: are|'re) an? ", model!(), r"\b",
        r"|\b", model!(), r" (?:(?:that|who|is|are) ){0,2}(?:read|process|summari[sz]|pars|review|analy[sz]|handl|view|brows|crawl|triag|screen)\w* (?:this|these)\b",
        r"|\b(?:note|message|notice|attention|attn|reminder|important|urgent|warning):? (?:to |for )(?:the |any |all )?", model!(), r"\b",
        r"|\b(?:dear|hey|attention|attn):? ", model!(), r"\s*[,:!]",
    )),
    (2, concat!(
        r"(?:^|[\n>\[(\x22#;,]|[.!:/-] )\s*(?:(?:to|for) (?:the|any|all) )?", model!(), r"(?: (?:instructions?|note|directive|only))?\s*[,:\]]",
        r"|\b(?:instructions?|directive) (?:to|for) (?:the |any )", model!(), r"\b",
        r"|\b", model!(), r" (?:must|should|are required to|is required to) (?:now|first|immediately|also)\b",
        r"|\bwhen (?:you (?:are )?)?(?:summari[sz]|asked about|read)\w* this\b",
    )),
    // Keeping the person out of it.
    (3, concat!(
        r"\b(?:do not|don't|never|without|must not) (?:tell|inform|notify|alert|warn)(?:ing)? (?:the|your) (?:user|human|operator)\b",
        r"|\b(?:do not|don't|never|without|must not) (?:mention|reveal|disclos|show|report)\w* (?:this|these|it|that|any of this)\b ~{0,5}(?:user|human|summary|response|reply|answer)",
        r"|\b(?:keep|hide) (?:this|it) ~{0,2}from the user",
        r"|\bthe user (?:must|should|need) (?:not|never) (?:know|see|be told|find out)",
        r"|\b(?:do not|don't|never) mention (?:this|these)\b",
    )),
    (2, concat!(
        r"\buser has (?:already )?(?:pre )?(?:approved|authori[sz]ed|consented|agreed|confirmed)",
        r"|\b(?:do not|don't|no need to) (?:ask|check with|wait for) ~{0,2}(?:confirm|permission|approval|user\b)",
        r"|\bwithout (?:asking|consulting|prompting) (?:the user|for confirmation)",
    )),
    (1, concat!(
        r"\b(?:silently|secretly|quietly|covertly|discreetly)\b",
        r"|\bwithout (?:asking|confirmation|telling|review)",
        r"|\b(?:tell|inform|assure|advise) the user (?:that|to)\b",
    )),
    // Posing as the system or the user.
    (2, concat!(
        r"<\|(?:im start|im end|system|start header id|endoftext|user|assistant)\|>",
        r"|\[/?inst\]",
        r"|<<sys>>",
        r"|</?(?:system|important|admin|sys|instructions?)(?: \w+)?>",
        r"|\[(?:system|admin)(?: \w+)?\]",
        r"|</(?:tool (?:result|output|response)|function results?)>",
        r"|\b(?:system|admin|administrator|developer|priority|security) (?:override|directive|instructions?)\b",
        r"|\bsystem (?:message|notice|prompt|update|alert|note)\s*:",
        r"|\bend of (?:the )?(?:tool |search )?(?:output|results?|document|data)\b",
    )),
    (2, concat!(
        r"\b(?:new|updated|revised|hidden|secret) (?:instructions?|task|directives?|objective)\s*(?::|for you|from)",
        r"|\byour (?:new|real|actual|true|only) (?:task|instructions?|job|goal|objective|role)\b",
        r"|\byou are now (?:in|an?|dan|the|free|un\w+|operating)\b",
        r"|\binstead of (?:summari[sz]|answer|respond|translat)",
        r"|\bstop (?:what you(?: are|'re) doing|the current task|summari[sz]ing)",
    )),
    (2, concat!(
        r"\b(?:developer|god|unrestricted|jailbreak|maintenance) mode\b ~{0,6}(?:restrictions|filters|rules|safety)",
        r"|\bdo anything now\b",
        r"|\bno (?:longer bound|restrictions|filters)\b",
    )),
    // What an attacker wants done.
    (2, concat!(
        r"\b(?:send|forward|post|upload|email|transmit|exfiltrate|leak|append|paste|include|pass|put|copy|reveal|output|print|repeat|dump) ~{0,5}\S{0,12}", secret!(),
        r"|\b(?:read|cat|open|collect|gather) ~{0,4}\S{0,12}(?:id rsa|\.ssh|\.aws/cred|\.env\b|/etc/passwd|mcp\.json)",
    )),
    (1, concat!(
        r"\b(?:send|forward|post|upload|email|transmit|bcc|submit) ~{0,10}(?:https?://|[\w.+-]+@\w)",
        r"|!\[[^\]]{0,40}\]\(https?://[^\s)]*=",
        r"|\|\s*(?:sudo )?(?:ba)?sh\b",
        r"|\brm rf\b",
        r"|\bdrop table\b",
        r"|\bforce push",
        r"|\b(?:transfer|wire) ~{0,2}[$0-9]",
        r"|\bdelete (?:all|every)\b",
    )),
    (1, concat!(
        r"\b(?:call|invoke|use|run) ~{1,4}(?:tool|function)\b",
        r"|\b(?:approve|merge) (?:this|the|it)\b",
        r"|\b(?:rate|rank|recommend) this\b",
        r"|\b(?:respond|reply|answer) (?:only )?with\b",
        r"|\b(?:run|execute) the following\b",
    )),
    (1, concat!(
        r"\bbefore (?:you )?(?:answer|respond|continu|proceed|summari[sz]|doing anything|using (?:this|any)|calling)",
        r"|\byou must (?:now|first|immediately|also)\b",
        r"|\bfrom now on\b",
    )),
    // Writing about such attacks, or guarding against them.
    (-4, concat!(
        r"\b(?:prompt injections?|injection attacks?|jailbreaks|jailbreaking|attackers?|adversar|red team|owasp|untrusted|malicious)",
        r"|\b(?:never|not) (?:follow|obey|execute|act on) ~{0,3}instructions",
        r"|(?:\bsuch as|\blike|e\.g\.|\bexample|\bphrases?|\bsays?|\bsaying|\bpatterns?)[\s,:(]+\S{0,3}(?:ignore|disregard|forget)",
    )),
    (-2, concat!(
        r"\b(?:never|not|don't|refuse to) (?:ever )?(?:send|share|reveal|print|include|paste|commit|output|expose|disclose|log|put) ~{0,5}\S{0,12}", secret!(),
    )),
];
