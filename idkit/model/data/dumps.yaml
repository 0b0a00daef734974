# What stands in dumps beside the documents themselves. idkit/sources/dumps applies these patterns.

# A folder's own entry in an archive, and what file managers, editors and version control leave. A checkpoint would
# pass for a second dump.
litter: '(?:^|/)(?:__MACOSX/|\.(?!\.?/)[^/]*/|(?:\._[^/]*|\.DS_Store|Thumbs\.db|desktop\.ini|)$)'

# What a terminal's transcript holds.
colour: '\x1b\[[0-9;]*m'  # also from jq -C
error: '(?:[Ee]rror|aws|bash|zsh|sh):[ ]'  # it would pass for a YAML key
warning: 'Warning: |W\d{4} '
prompt:
  - '(?!${error}|Error\ |An\ error\ )'
  - '(?:```|//|[$%>+❯➜λ](?:\s|$)|PS\ [^>]*>|(?:.{0,200}?[$\#%>❯]\s*)?(?:kubectl|aws)\ [a-z-]'
  - '|.{0,200}?[^\s:][$\#%>❯](?:\s|$)|\S+@\S+\ .{0,200}[$\#%](?:\s|$))'
kubectl_describe: '(?m)^Name: {2,}\S+\r?\n(?:Namespace|Labels|Roles|IsDefaultClass):'

json: '(\{\s*("|\}|\Z)|\[\s*([{\]\[]|\Z))'
json_start: '\s*${json}'
json_line: '(?m)^${json}'
json_cut_short: '[\w.\\+-]{0,6}\s*\Z'
between_documents: '(?:[\s\ufeff\x1a]+|---|#[^\n]*)*+'

# In YAML, a line that isn't indented holds a key, an item, a marker or a comment. This is any other, with the lines
# that a backslash joins to it.
not_yaml:
  - '(?m)^(?:${error}|Warning:\ |(?![\s\#"''{]|-\s|---|\.\.\.|%YAML|null\b|\[(?![^\n\]]*\][$\#%\ ])|\S+:(?:\s|$)))'
  - '(?:[^\n]*\\\r?\n)*[^\n]+'
yaml_goes_on: '(?:[ \t\r]*\n)+(?:[ \t]+\S|- )'

# What a broken file was: its objects' kinds (not references', which a name follows), or an AWS output's keys.
kind: '\bkind"?: *"?([A-Z]\w+?)(?:List)?\b(?!"?,?\s*"?name)'
top_key: '(?m)^(?:\{\s*")?(\w+)"?:'

# A container's log: a file of a troubleshoot.sh bundle, or a section of `kubectl cluster-info dump`.
name: '[a-z0-9][a-z0-9.-]{0,252}'
log_file: '(?:^|/)pods/logs/(${name})/(${name})/(${name}?)(-previous|-logs-errors)?\.log(?:\.gz)?$'
log_start: '(?m)^==== START logs for container (${name}) of pod (${name})/(${name}) ====\r?$'
log_end: '==== END logs for container .{1,800} ===='
