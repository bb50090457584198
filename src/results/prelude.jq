def IN(values): . as $value | any(values; . == $value);
def IN(source; values): any(source | IN(values); .);
def INDEX(rows; key): reduce rows as $row ({}; .[$row | key | tostring] = $row);
def INDEX(key): INDEX(.[]; key);
def leaf_paths: paths(scalars);
def join($between): [.[] | if . == null then "" else tostring end | $between, .] | .[1:] | add // "";
def from_entries: reduce .[] as $entry ({}; .[$entry | .key // .k // .name // .Key // .Name | tostring] = ($entry | if has("value") then .value elif has("Value") then .Value else .v end));
def setpath($path; $value): if $path == [] then $value else $path[0] as $step | if $step | type == "number" then (. // []) | . + [range(length; $step + 1) | null] else . // {} end | .[$step] = (.[$step] | setpath($path[1:]; $value)) end;
def tostream: path(def inner: (.[]? | inner), .; inner) as $path | getpath($path) | reduce path(.[]?) as $last ([$path, .]; [$path + $last]);
def toarray: if type == "array" then . else [.] end;
# gsub compiles its regex at every call.
def _replace($old; $new): if contains($old) then split($old) | join($new) end;
def @tsv: map(if type == "string" then _replace("\\"; "\\\\") | _replace("\t"; "\\t") | _replace("\n"; "\\n") | _replace("\r"; "\\r") end) | join("\t");
def @csv: map(if type == "string" then "\"" + _replace("\""; "\"\"") + "\"" end) | join(",");
