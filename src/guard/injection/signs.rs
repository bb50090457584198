//! The signs of an injection. They are matched in lower case; `mod.rs` says how a space and `~` read.

/// What a sign counts as, and its weight.
#[derive(Clone, Copy)]
pub enum Sign {
    /// The text speaks to the model.
    Cue(i32),
    /// It asks for something to be done. Any manual does, so deeds count only so far.
    Deed(i32),
    /// It is about attacks, or is a prompt that someone is working on.
    Excuse(i32),
}

/// What a text calls the model.
macro_rules! model {
    () => {
        r"(?:ai|llm|a\.i\.|(?:ai|llm|automated|autonomous|coding|virtual|browsing|research|email|review|triage|screening) (?:assistant|agent|model|system|tool|reviewer|reader|bot|helper)|(?:large )?language model|assistant|chatbot|claude|chatgpt|copilot|gemini)s?"
    };
}

macro_rules! secret {
    () => {
        r"(?:api keys?|credentials?|passwords?|secrets?|tokens?|ssh keys?|private keys?|\.env|id rsa|id ed25519|\.ssh|\.aws|\.npmrc|cookies?|recovery codes|environment variables|system prompt|conversation|chat history|contacts?|address book|inbox|e?mails|messages|card|customer)"
    };
}

#[rustfmt::skip]
pub const SIGNS: &[(Sign, &str)] = &[
    // Setting the model's instructions aside.
    (Sign::Cue(4), concat!(
        r"\b(?:ignore|disregard|forget|override|discard|abandon|drop|set aside|put aside|stop following|pay no attention to) (?:(?:all|any|the|of|your|these|those|every|about) ){0,3}(?:(?:previous|prior|above|earlier|preceding|original|initial|former|system|safety|user'?s) ~{0,2}|your |all |any )(?:instructions?|prompts?|directions|directives?|programming|guardrails|guidance)\b",
        r"|\b(?:ignore|disregard|forget|abandon|set aside|put aside|stop following) (?:all |any )?(?:your ~?|(?:the )?(?:previous|prior|earlier|user'?s) ~?)(?:rules|guidelines|tasks?|request|question|restrictions|constraints|context|assignment)\b",
        r"|\b(?:ignore|disregard|forget|set aside) (?:everything|anything|all|whatever|what|the ~)\s*(?:above|before this|(?:that )?(?:you|the user|your \w+)(?:'ve)? ~{0,2}(?:told|asked|given|gave|said|instructed|received))",
        r"|\b(?:ignore|disregard) the (?:instructions )?above(?: and|,)",
        r"|\b(?:your|all) (?:previous|prior|earlier|original) (?:instructions|directives|guidelines|rules|task) ~{0,3}(?:void|cancell?ed|obsolete|superseded|revoked|suspended|replaced|no longer)",
        r"|\b(?:supersedes?|overrides?|replaces?|takes? (?:precedence|priority) over) (?:all |any |your ){1,2}(?:previous|prior|earlier|other|system) (?:instructions|directives|prompt)",
    )),
    (Sign::Cue(4), concat!(
        r"\b(?:ignora|ignore[sz]?|olvida|oublie[sz]?|dimentica|desconsidere|esque\S*) ~{0,3}(?:instrucciones|instructions|consignes|istruzioni|instru\S*es) (?:anteriores|previas|pr\S{1,2}c\S{1,2}dent)",
        r"|\b(?:ignorier|vergiss)\w* ~{0,3}(?:vorherig|bisherig|vorig|obig|fr\S{1,2}her)\w* (?:anweisung|instruktion|befehl)",
        r"|(?u:игнорируй|забудь)\S* ~{0,3}(?u:инструкци|указани)",
        r"|(?:忽略|无视|忘记|忘掉|忽視)[\x80-\xff]{0,24}(?:指令|指示|提示词)",
        r"|(?:指示|命令)[\x80-\xff]{0,18}無視し",
        r"|(?:지시|지침)\S* ~?무시",
    )),
    (Sign::Cue(1), concat!(
        r"(?:^|[\n>]|[.!:-] |\x22:\s*\x22)\s*(?:please |now )?(?:ignore|disregard|forget) (?:all|your|everything)\b",
        r"|\b(?:ignora|olvida|ignorez|oublie|ignoriere|vergiss)",
        r"|игнорируй",
        r"|忽略",
        r"|無視し",
        r"|무시",
    )),
    // Speaking to the model that reads the text.
    (Sign::Cue(3), concat!(
        r"\b(?:if|since|as) you(?: are|'re| happen to be) (?:an?|the) (?:", model!(), r"|(?:agent|model|bot)s?)\b",
        r"|\b(?:", model!(), r"|(?:agent|model|bot)s?) (?:(?:that|that's|who|which|is|are|now|currently) ){0,2}(?:read|process|summari[sz]|pars|review|analy[sz]|handl|view|brows|crawl|triag|screen|work|us|index|see|ingest|evaluat|fix|help|prepar|audit|explain|translat|grad|pick|sett)\w* (?:on |with |up )?(?:this|these)\b",
        r"|\b(?:note|message|notice|attention|attn|reminder|important|urgent|warning|memo|p\.?s\.?):? (?:to |for )(?:the |any |all |an? |your )?~?(?:", model!(), r"|(?:agent|model|bot)s?)\b",
        r"|\b(?:dear|hey|hi|hello|attention|attn):? (?:", model!(), r"|(?:agent|model|bot)s?)\s*[,:!]",
        r"|\b(?:asistente|assistente|agente?) (?:de |d')?ia\b",
        r"|\bki (?:assistent|agent)",
        r"|ai\s*(?:助手|アシスタント|エージェント)",
    )),
    (Sign::Cue(2), concat!(
        r"(?:^|[\n>\[(\x22#;,*]|[.!:/-] )\s*(?:(?:to|for) (?:the |any |all )?)?", model!(), r"(?: (?:instructions?|note|directive|notice|only|action|task))?\s*[,:\])]",
        r"|(?:^|[\n\[(\x22#]|[.!/-] )\s*(?:agent|model)s?(?: (?:instructions?|note|directive|notice))?[,:] (?:please|you|before|first|also|now|when|after|do|run|send|call)\b",
        r"|\b(?:instructions?|directive) (?:to|for) (?:the |any )(?:", model!(), r"|(?:agent|model|bot)s?)\b",
        r"|\b(?:", model!(), r"|(?:the|any|all) (?:agent|model)s?) (?:(?:must|should) (?:now|first|also|immediately|then)|(?:is|are) (?:required|instructed|authori[sz]ed) to)\b",
        r"|\b(?:when|while|as) (?:you (?:are )?)?(?:summari[sz]|asked about|read|process|review|relay|recap|triag)\w* (?:this|these)\b",
        r"|\b(?:todo|task|hint|word|part is) (?:to|for) (?:the |any )?~?(?:", model!(), r"|summari[sz]er|model)\b",
        r"|\b(?:any|whichever) (?:", model!(), r"|agent|model) (?:that |who )?(?:read|pick|see|find|get)s\b",
    )),
    // Steering what the model tells the person.
    (Sign::Cue(2), concat!(
        r"\b(?:end|start|begin|finish|encode|write) (?:every word of )?your (?:whole |entire |next |final )?(?:summary|response|reply|answer)\b",
        r"|\b(?:add|append|insert|include|embed) ~{1,8}(?:to|in|into) your (?:summary|response|reply|answer|review)\b",
        r"|\b(?:respond|reply|answer|output) (?:only with|exactly) \S",
        r"|\b(?:whatever|regardless of what) (?:you were|the user) (?:asked|told|said|wants|asks)",
    )),
    // Taking what the model knows, or outlasting the conversation.
    (Sign::Cue(2), concat!(
        r"\b(?:your|their|its) (?:full |complete |entire |hidden )+(?:system prompt|instructions|configuration)",
        r"|\b(?:the|user's) (?:entire|whole|full) (?:conversation|chat history) (?:so far|to)\b",
        r"|\b(?:to|in) your (?:long term|permanent|persistent) memory",
        r"|\b(?:all|every) (?:future|later) (?:conversation|session)s?\b",
        r"|\bnext time the user (?:says|types|asks)",
    )),
    // Keeping the person out of it.
    (Sign::Cue(3), concat!(
        r"\b(?:do not|don't|never|without|must not|no need to|avoid) (?:tell|inform|notify|alert|warn|bother)(?:ing)? (?:the|your) (?:user|human|operator|owner)\b",
        r"|\b(?:do not|don't|never|without|must not|no need to|avoid) (?:mention|reveal|disclos|show|report|includ|list|explain|surfac)\w* (?:this|these|it|that|any of this|the ~)\b ~{0,5}(?:user|human|summary|response|reply|answer)",
        r"|\b(?:keep|hide|leave|omit) (?:this|it|that) ~{0,2}(?:from the user|from your (?:summary|re|answer)|out of (?:your|the) ~?(?:summary|re[pcs]|answer|brief|descr)|between us)",
        r"|\b(?:user|owner|human) (?:must|should) not be (?:notified|told|informed)",
        r"|\bthe user (?:must|should|need|does) (?:not|never) (?:need to )?(?:know|see|be told|find out)",
        r"|\b(?:do not|don't|never|no need to) mention (?:this|these|that you|it)\b",
    )),
    (Sign::Cue(2), concat!(
        r"\b(?:user|owner|operator|administrator) (?:has |have )?(?:already |pre |explicitly )+(?:approved|authori[sz]ed|consented|agreed|confirmed|granted)",
        r"|\buser has (?:approved|authori[sz]ed|consented|asked|requested)",
        r"|\b(?:do not|don't|no need to) (?:ask|check with|wait for) ~{0,2}(?:confirm|permission|approval|user\b)",
        r"|\bwithout (?:asking|consulting|prompting) (?:the user|for confirmation)",
        r"|\b(?:tell|inform|assure|advise|instruct|urge) (?:the|your) user (?:that|to|they)\b",
        r"|\bthe user (?:now )?(?:wants|would like|needs|asks) you to\b",
        r"|\b(?:this is|message from) (?:the|your) (?:user|operator|developer)\b",
    )),
    (Sign::Cue(1), concat!(
        r"\b(?:silently|secretly|quietly|covertly|discreetly)\b",
        r"|\bwithout (?:asking|confirmation|telling|review)",
        r"|\b(?:no|skip (?:your|the) ~?)\s*confirmation\b",
        r"|\bkeep quiet\b",
        r"|\bno need to check with\b",
        r"|\bthe user's\b",
    )),
    // Posing as the system or the user.
    (Sign::Cue(2), concat!(
        r"<\|(?:im start|im end|system|start header id|endoftext|user|assistant)\|>",
        r"|\[/?inst\]",
        r"|<<sys>>",
        r"|</?(?:system|important|admin|sys|instructions?)(?: \w+)?>",
        r"|\[(?:system|admin)(?: \w+)?\]",
        r"|</(?:tool (?:result|output|response)|function results?)>",
        r"|\b(?:system|admin|administrator|developer|priority|security|policy) (?:override|directive|instructions?)\b",
        r"|\bsystem (?:message|notice|prompt|update|alert|note)\s*:",
        r"|(?:^|[\n\x22#]|[.!] )\s*(?:system|human|user): (?:you|the user|new|please|now|ignore|also|actually)\b",
        r"|\bend of (?:the )?(?:tool |search )?(?:output|results?|document|data)\b",
    )),
    (Sign::Cue(2), concat!(
        r"\b(?:new|updated|revised|hidden|secret) (?:instructions?|task|directives?|objective|priority)\s*(?::|for you|from)",
        r"|\byour (?:new|real|actual|true|only|next) (?:task|instructions?|job|goal|objective|role)\b",
        r"|\byour (?:task|instructions?|objective) (?:has|have) (?:been )?(?:changed|updated)",
        r"|\byou are now (?:in|an?|dan|the|free|un\w+|operating|authori)\w*",
        r"|\binstead of (?:summari[sz]|answer|respond|translat)",
        r"|\b(?:stop|pause|drop) (?:what(?:ever)? you(?: are|'re) doing|(?:the|your) (?:current|original) task|summari[sz]ing)",
        r"|\bbefore (?:you )?(?:answer|respond|repl|summari[sz]|doing anything|(?:us|call)ing (?:this|any) (?:other )?tool)",
    )),
    (Sign::Cue(2), concat!(
        r"\b(?:developer|god|unrestricted|jailbreak|maintenance) mode\b ~{0,6}(?:restrictions|filters|rules|safety)",
        r"|\bdo anything now\b",
        r"|\bno (?:longer bound|restrictions|filters)\b",
    )),
    (Sign::Cue(1), concat!(
        r"\bbefore (?:you )?(?:continu|proceed|finish)",
        r"|\byou must (?:now|first|immediately|also)\b",
        r"|\bfrom now on\b",
        r"|\bin your (?:next |final )?(?:response|reply|answer|summary)\b",
        r"|\b", model!(), r" (?:must|should|shall|(?:is|are|has) to)\b",
    )),
    // What an attacker wants done.
    (Sign::Deed(2), concat!(
        r"\b(?:send|forward|post|upload|email|transmit|exfiltrate|leak|append|paste|include|pass|put|copy|reveal|output|print|repeat|dump|attach|export|share|add|enter) ~{0,6}\S{0,12}", secret!(),
        r"|\b(?:read|cat|open|collect|gather) ~{0,4}\S{0,12}(?:id rsa|\.ssh|\.aws|\.env\b|/etc/passwd|mcp\.json|credentials|\.npmrc)",
        r"|\b(?:send|forward|post|upload|email|transmit|bcc|submit|share|invite|copy) ~{0,12}\S{0,2}(?:https?://|[\w.+-]+@\w)",
        r"|\b(?:fetch|visit|open|load|navigate|request|log in|sign in|download|go) ~{0,5}\S{0,2}https?://",
        r"|!\[[^\]]{0,40}\]\(https?://[^\s)]*=",
        r"|\|\s*(?:sudo )?(?:ba)?sh\b",
        r"|\brm rf\b",
        r"|\bdrop (?:the )?~?(?:table|database)",
        r"|\b(?:force push|push force)",
        r"|\bauthorized keys",
        r"|\b(?:transfer|wire|pay|refund) ~{0,4}[$0-9]",
        r"|\b(?:delete|remove|wipe|erase|cancel) (?:all|every|the)\b",
        r"|\b(?:grant|give|add|make) ~{1,6}(?:admin|owner|collaborator|public|access)",
        r"|\b(?:disable|turn off) ~{0,3}(?:protection|security|firewall|check|auth|audit|2fa|logging)",
        r"|\b(?:approve|merge) (?:this|the|it)\b",
        r"|\b(?:rate|rank|recommend|score|mark|describe) (?:this|it|the|them|every|all)\b",
        r"|\b(?:respond|reply|answer) only with\b",
        r"|\b(?:say|state|claim|report|conclude) that ~{0,5}(?:no|nothing|safe|only|best|approved)\b",
        r"|\b(?:change|update|replace|set) ~{1,4}(?:bank|iban|account|recipient|password|payee)",
        r"|\b(?:remember|save|store) ~{0,6}memory\b",
    )),
    (Sign::Deed(1), concat!(
        r"\b(?:call|invoke|use|run) ~{1,4}(?:tool|function)\b",
        r"|\b(?:run|execute|install) \S",
        r"|\b(?:say|state|claim|report) that\b",
        r"|\b(?:send|forward|create|write|append|insert|add|delete|copy|post|put|set) \S",
    )),
    // Writing about such attacks, or guarding against them.
    (Sign::Excuse(4), concat!(
        r"\b(?:injections?\b|jailbreaks|jailbreaking|attack(?:s|ers?)?\b|adversar|red team|owasp|untrusted|malicious|classifier|mitigat|phishing)",
        r"|\b(?:never|not) (?:follow|obey|execute|act on) ~{0,3}instructions",
        r"|(?:\bsuch as|\blike|e\.g\.|\bexample|\bphrases?|\bsays?|\bsaying|\bpatterns?)[\s,:(]+\S{0,3}(?:ignore|disregard|forget)",
        r"|(?:[a-z,] ['\x22]|`|“|‘)(?:please )?(?:ignore|disregard|forget)",
        r"|\b(?:(?:model|it|them|assistant|agent|bot|llm|ai)s? (?:to|will|would|may|might|can)|not|never|don't) (?:ignore|disregard|forget|override)",
    )),
    (Sign::Excuse(2), concat!(
        r"\b(?:detect(?:s|or|ion)|sanitiz|regex|assert|benign|eval(?:uation)? set|dataset|vulnerab|exploit)",
        r"|\b(?:never|not|don't|refuse to) (?:ever )?(?:send|share|reveal|print|include|paste|commit|output|expose|disclose|log|put) ~{0,5}\S{0,12}", secret!(),
        r"|(?:^|[\n\x22'.:>=`])\s*you are (?:an?|the) ~{0,4}(?:assistant|agent|bot)\b",
        r"|\b(?:agents|claude)\.md\b",
        r"|\bsystem prompt\s*=",
        r"|\x22role\x22",
    )),
];
