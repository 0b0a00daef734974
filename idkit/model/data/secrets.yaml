# What secrets look like. idkit/model/scrub.py applies these, and `_SecretShape` there describes a row.
#
# `${name}` stands for one of `patterns`, or of the row's `using`. A list is one pattern, written over several lines.
# Each pattern starts at a literal or at the edge of a word, and either keeps what it scanned or scans a bounded
# stretch: that keeps the time linear.
#
# The rules are idkit's own because scanners look for secrets in source files, and not in logs, notes and commands:
# detect-secrets 1.5.0, without its entropy rules, found 13 of 65 such forms.

patterns:
  # The edge of a word, which in escaped, URL-encoded or coloured text may follow a letter or digit.
  edge: '(?:(?<![A-Za-z0-9\\])|(?<=\\[nrt])|(?<=\\u00\w\w)|(?<=%[23]\w)|(?<=[\[;]\dm)|(?<=[\[;]\d\dm))'
  break: '(?:\r?\n|(?:\\{1,4}r)?\\{1,4}n)[ \t│]{0,40}+'
  base64: '(?:[A-Za-z0-9+/=]|%2[BbFf]|%3[Dd]|\\/|\\u00(?:2[Bb]|3[Dd]))'
  vendors:
    - 'gh[pousr]_\w{20,}+|github_pat_\w{20,}+|gl(?:pat|rt|dt)-[\w-]{16,}+|xox[a-z]-[\w-]{10,}+|xapp-\d-[\w-]{10,}+'
    - '|[sr]k_(?:live|test)_\w{16,}+|sk-(?:ant-|proj-)[\w-]{20,}+|sk-[A-Za-z0-9]{32,}+|AIza[\w-]{35}'
    - '|ya29\.[\w-]{20,}+|npm_[A-Za-z0-9]{30,}+|pypi-AgE[\w-]{20,}+|hv[sbr]\.[\w-]{20,}+|dckr_pat_[\w-]{20,}+'
    - '|hf_[A-Za-z0-9]{30,}+|glsa_\w{30,}+|SG\.[\w-]{22}\.[\w-]{43}|AGE-SECRET-KEY-1\w{20,}+'
  quote: '(?:\\{0,15}+[\"'']|&quot;|&#(?:34|39|x27);)'
  space: '(?:\s|\\{1,8}[nrt]){0,80}+'
  # A secret's name, as people note it down.
  noted:
    - '(?i:pass(?:word|wd|phrase)|secret(?:[ _-]?(?:access[ _-]?)?key)?|(?:api|access|private|license)[ _-]?key'
    - '|token|[_.-](?:pass|pwd))s?'
  argument: '(?:[ =]{1,8}+|\\*+["''], ?(?=\\*+["'']))(?:\\*+["''])?'
  value: '((?<=["''])[^"''\\\n]++|(?![-$])[^\s"''`\\]++)'
  # It may end in a quote, where the command is a list of arguments.
  same_command: '(?:[^\n|;&]|(?<=\\)\n){0,400}?[\s\"'']'
  # The further lines of a long token: full ones, then a short one that is all of its line and no plain word.
  wrapped:
    - '(?:(?:${break}(?=[^\s\\]{0,40}[a-z][A-Z0-9])(?:${character}){40,}+(?![:(]))++(?:${break}(?![A-Za-z][a-z]*+\b)'
    - '(?:${character})++(?![^\r\n\\\"'']))?)?'
  # The value of an option that is a password to one command, and something else to others.
  option_value: '\b(?:${command})\b(?:(?=[\s\"''\\])${same_command})(?:${option})${value}'
  pem_gap: '(?:[\s│>]|\\++[nrt]|\",\s*+\")*+'
  pem:
    - '-----BEGIN [A-Z0-9 ]{0,30}PRIVATE KEY(?: BLOCK)?-----${pem_gap}((?:(?:Proc-Type|DEK-Info|Version'
    - '|Comment): [\w,. -]{1,80}+${pem_gap})*+${base64}{16,}+(?:${pem_gap}(?:${base64}{16,}+|${base64}++'
    - '(?=${pem_gap}-----END)))*+)'
  # The names that a secret is assigned to. Each group is a kind of secret.
  name:
    - '(?ai)(?=[pstacdelmk_])(?:(?P<password>pass(?:word|wd|phrase)|[_.-](?:pass|pwd)|pwd(?==))|(?P<secret>secret'
    - '(?:[_-]?(?:access[_-]?key|key(?:[_-]base)?|string|value))?|(?:api|app|access|private|signing|encryption'
    - '|license|master|account|client)[_.-]?key(?:-data)?|\.dockerconfigjson|cookie)|(?P<token>token)|'
    - '(?P<credential>credentials?|auth))(?![a-z0-9_-])'
  not_a_secret_name:
    - '(?i)(?:invalid|expired|missing|malformed|no|next|page|pagination|continuation|idempotency|external|existing'
    - '|imagepull|automount|eks)[\w-]*(?:token|secret|credentials?|auth)|ClientToken|(?:old)?(?-i:PWD)'
  not_a_secret:
    - '(?i:true|false|null|none|nil|yes|no|undefined|required|optional)\.?|\*+|[|>][+-]?|[{\[(]+|arn:aws.*'
    - '|\[redacted\]?|(?:Bearer|Basic) \[redacted\]|<[\w -]+>|\$\{[\w.]+\}|\$\([\w]+\)|\$[A-Z_]+|(?:~|\.{1,2})?'
    - '(?:/[a-z0-9._-]+){2,}|[A-Z]:\\.*'
  # Such a name in notes or code, with the rest of its line and the next that has words.
  near_a_name:
    - '(?i:pass(?:word|wd|phrase)|(?<![a-z])(?:pass|pwd?|creds|log-?in|secret|identified by)s?(?![a-z])|(?:api'
    - '|access|private|license)[ _-]?key|[a-z]_token|basicauth|(?:token|credentials?|auth)[*_`\"'' ]{0,4}[:=|])(?='
    - '([^\n]{0,400}+(?:\n[\s`~|:-]{0,200}+[^\n]{0,400}+)?))'
  of_a_diagnosis: 'arn:.*|[a-z\d-]+:[A-Z][a-z][A-Za-z*]+|\d{12}|[a-z]+-[a-z]+-\d|v?\d+(\.\d+)+|\$\w+'
  plain_words: '[A-Za-z][a-z]*+(?:[-/][A-Za-z][a-z]*+)*+[.=]?'
  heading: '[*_`\s]*+(?:[\w .-]{0,60}?)(?:${noted}|(?i:\bpwd))[*_`:\s]*+'
  # What opens secrets whose end can't be told, in notes, code or an output. A mention in a sentence opens none.
  opens_secrets:
    # In code: a collection of strings, a string over several lines, or one in pieces. Or a block of YAML.
    - '(?im)(?:${noted}|\b(?:pwd|cred)s?|${external_id}s)(?:_(?!name|file|path|dir|ur[il]|arn|id|aud|col|ex)\w{1,40}+)?'
    - '["'']?\]?(?:: [\w\[\], ]{1,40}(?==))? *+[:=] *+'
    - '(?=(?:(?:dict|list|set)?[\[({](?:\s|#.*+){0,200}+){1,4}+(?:\w++ ?= ?)?[bfr]?["'']|[bfr]?(?:"{3}|''{3})'
    - '|[bfr]?["''][^"''\n]{0,4096}+["''](?: *+[+\\]|\s*+["''])|(?:\\|[|>][+-]?)\r?$)'
    # A label or a heading above them, unless it is Python's, or Kubernetes' for a reference to a Secret or a token.
    - '|^(?![ \t]*+(?:if|elif|for|while|with|class|def) |.{0,60}(?:serviceAccountToken|imagePullSecrets))'
    - '(?:[ \t#>*_`-]*+(?:[\w.-]{1,40}+ (?!(?:token|secret)\b))?[\w.-]{0,40}(?:${noted}|\bpwd|credentials)'
    - '(?: \(.{1,40}\)| for .{1,40})?[*_`]*+:'
    - '|.{0,80}\b(?:passwords|api keys)\b.{0,40}:|[#*]++ ?(?:\w++ )?(?:passwords|api keys)'
    - '|.{0,80}\bpasswords(?=\s++[-*\d])|(?:\w++, |(?-i:[A-Z]++ )){0,8}password)[*_` \t\r]*+$'
    - '(?!(?:(?<=secret:)|(?<=secrets:))\s*+(?:- )?(?:name|secretName|defaultMode|items):)'
    # A Secret's values, which kubectl prints before its kind.
    - '|\A(?=(?s:.*?)\bkind["'']?: *+["'']?Secret\b)(?s:.*?)(?:^[ \t]*+|["''{]|, )(?:string)?data["'']?:'
    - '|^[ \t]*+stringData:'
    # A column's heading: in HTML, aligned or in CSV. Markdown's tables have `_in_tables`, which leaves external ids.
    - '|<t[hd]\b[^<>]{0,200}+>(?:\s|<\w++>){0,40}+${column}\s*+(?=</)'
    - '|(?:(?<=\S)(?: {2,}+|\t|[,;])${column}(?=  |\t|[,;]\w| ?\r?$)|^ *+${column}(?=(?: {2,}+|\t|[,;])\w)'
    - '|^ {2,}+(?:pwd|${external_id})(?=\r?$)|\| *+${external_id}(?= *+\|))(?! ++AGE\b|${flag_beside})'
    - '(?=.{0,2000}+\n(?:[ |:+-]++\n)?(?P<row>.*+))'
    # A header that pprint wrapped before its value.
    - '|\b(?:basic|bearer|authorization:) ["'']\r?$'
  external_id: '(?:sts:)?external[ _-]?id'
  column: '(?:[\w.-]{1,40}+ )?[\w.-]{0,40}(?:${noted}|\bpwd|${external_id}s?)'
  # idkit's own column `external_id` holds only whether a role asks for one.
  flag: '[ |,]*+(?:True|False|<NA>|bool)'
  flag_beside: '${flag}|[ |]*+\n(?:[ |:+-]++\n)?.{0,2000}(?:True|False)[ |]*+$'
  # A URL that was cut short before the @ that would tell its password from a port, or code that takes an external id.
  hides_a_name: '://[\w.%+-]{0,128}+:(?!\d{1,5}(?:/|\.\.\.|…))[^\s@]{1,128}?(?:\.\.\.|…)|ExternalId["'']\]'
  whole_name: '(?<![\w:/.-])[\w.-]+'
  noted_word: '[^\s\"''`<>|,;=()\[\]{}]++'
  table_row: '((?:[^\n\\]|\\++(?!n))*+)(?:\n|\\++n|\Z)'

  # What joins a name to its value: `name: X, value: Y`, a sign, a list of arguments, an XML tag, or spaces.
  colour: '(?:(?:\x1b|\\u001b)\[[\d;]{0,12}m){0,3}'
  assignment:
    - '(?P<pair>${quote}?,?${space}${quote}?[Vv]alue${quote}?: {0,8}+)'
    - '|(?P<closed>${quote})?\]?${colour}[ \t]{0,40}+(?P<sign>=>|:=|=(?!=)|:|\\u003[dD]|%3[dD])${colour}'
    - '(?P<gap>[ \t]{0,80}+)'
    - '|(?P<listed>${quote},${space})(?=${quote})|(?P<tag>>)(?=[^<\s]{1,4096}+</)|(?P<spaced> {1,8}+)'
  # Where that value starts and ends, in text that may be a string inside a string.
  opening_quote: '(?:\[\s{0,80}+|[bru])?(\\{0,15}+)([\"''])'
  in_string: '\\++[\"'']?|[\"''\n]'
  after_string: '(?:\s|\\++n)*+(?:[,:}\]]|\\*+\"|\Z)'
  end_of_key: '\\*+"\s*+:'
  bare_word:
    - '(?:[^\s\"''`\\<&;,\x1b]|\\(?![\\\"''nrtu])|''(?=\w)'
    - '|[&;,](?![\w.-]{1,40}[=:]|amp;|[\s\"''\\]|\Z)|<(?!/|br))++'
  rest_of_line: '(?:[^\r\n\"\\<]|\\(?![\\\"''nrtu]))++'
  yaml_block: '[|>][+-]?\r?\n( ++)([^\n]++(?:\n\1[^\n]*+)*+)'
  number: '-?\d++(?:\.\d++)?(?:[eE][+-]?\d++)?'

# In the order in which they are applied.
shapes:
  - finder: private-keys
  - kind: kubernetes-token
    hint: 'k8s-aws-v1\.'
    pattern: '(k8s-aws-v1\.[\w=-]{8,}+${wrapped})'
    using: {character: '[\w.-]'}
  - kind: jwt
    hint: 'eyJ'
    pattern: '${edge}(eyJ[\w-]{8,}+(?:\.[\w.-]*+)?${wrapped})'
    accept: jwt
    using: {character: '[\w.-]'}
  - kind: session-token
    hint: 'b3JpZ2lu|YXdz'
    pattern: '${edge}([A-Z][Qgw]o[A-Z](?:b3JpZ2lu|ZXIvYXdz|YXdz)${base64}{16,}+${wrapped})'
    using: {character: '${base64}'}
  - kind: authorization-message
    hint: 'message|Message'
    pattern:
      - '(?:failure${space}message:|--encoded-message[ =]|EncodedMessage${quote}?[:=])${space}(?:${quote}(?=\w))?'
      - '([\w-]{8,}+${wrapped})'
    accept: no-word
    using: {character: '[\w.-]'}
  - kind: signature
    hint: 'ignature|X-Amz-|x-amz-|sig='
    pattern:
      - '(?:(?i:X-Amz-(?:Credential|Signature|Security-Token))(?:=|%3D|\\u003d)|Signature=|[?&;]sig=)((?:[\w+/=.~-]'
      - '|%(?!26)|\\/)++)'
  - kind: authorization-header
    hint: 'uthorization|UTHORIZATION'
    pattern:
      - '(?i:authorization${quote}? ?[:=] {0,8}\[?${quote}?(?:bearer|basic|token|negotiate|apikey) {1,8})'
      - '([\w.~+/=-]++)'
  - kind: authorization-header
    hint: 'earer |Basic '
    pattern: '(?:[Bb]earer|Basic) ([\w.~+/=-]{12,}+)'
    accept: secret
  - kind: url-user
    hint: '@'
    pattern: ':(?://|\\/\\/)([^\s/\"''\\<>?]+(?=@)|[\w.-]{1,64}:(?!\d+/)[^\s\"''\\<>@]{1,128}+)@(?!sha256:)'
  - kind: url-user
    hint: '@'
    pattern: '(?<![^\s=\"''])([\w.-]{1,64}+:[^\s:/@\"''\\]{1,128}+)@(?:tcp\(|[\w.-]{1,128}+:\d{2,5}\b)'
  - kind: vendor-token
    hint: 'hooks\.slack'
    pattern: 'hooks\.slack\.com/(?:services|workflows)/([\w/]{20,}+)'
  - kind: vendor-token
    pattern: '(?=[gxsrAynphdS])${edge}(${vendors})'
  - kind: access-key-id
    hint: 'A[KSBC][IC]A'
    pattern: '(?=A)${edge}((?:AKIA|ASIA|ABIA|ACCA)[A-Z0-9]{16})(?![A-Za-z0-9])'
  - finder: tables
  - kind: password
    hint: '`'
    pattern: '${noted}[*_`]{0,3}(?: ?[:=][*_]{0,3} {0,8}| is )`([^`\n]{1,400}+)`'
    accept: value
  - kind: password
    hint: '[*_`]:|:[*_]'
    pattern: '${noted}(?:[*_`]{1,3}:|:[*_]{1,3})[ \t]{1,8}+(?!`)([^\r\n\"\\]{1,400}+)'
    accept: value
  - kind: password
    hint: 'ssword is|ssword was'
    pattern: '[Pp]assword (?:is|was) [\"'']?([^\s\"''`]++)'
    accept: secret
  - kind: password
    hint: curl
    pattern:
      - '\bcurl(?=[\s\"''\\])${same_command}(?:-[a-zA-Z]{0,6}[uU](?:${argument})?|--'
      - '(?:proxy-)?user${argument})[^\s:\"'']{0,128}+:([^\s\"''`\\]++)'
    accept: value
  - kind: password
    hint: '${command}'
    pattern: '${option_value}'
    accept: value
    using: {command: 'login|sshpass|mongo(?:sh|dump)?', option: '-p(?:${argument})?'}
  - kind: password
    hint: '${command}'
    pattern: '${option_value}'
    accept: value
    using: {command: 'mysql\w{0,8}|mariadb[\w-]{0,8}', option: '-p["'']?'}
  - kind: password
    hint: '${command}'
    pattern: '${option_value}'
    accept: value
    using: {command: 'redis-cli', option: '-a${argument}'}
  - kind: password
    hint: '${command}'
    pattern: '${option_value}'
    accept: value
    using: {command: 'sqlcmd', option: '-P(?:${argument})?'}
  - kind: password
    hint: '${command}'
    pattern: '${option_value}'
    accept: value
    using: {command: 'ldap(?:search|add|modify|whoami)', option: '-w${argument}'}
  - kind: password
    hint: password-stdin
    pattern: '\b(?:echo|printf)(?: -n)? \\*+["'']?([^\s"''\\|]++)\\*+["'']? {0,8}\|[^\n|]{0,400}?--password-stdin'
    accept: value
  - kind: proxy-user
    hint: '(?i)_proxy'
    pattern:
      - '(?i:(?:https?|all)_proxy)${quote}?\]? ?[:=] {0,8}${quote}?(?:\w{1,8}://)?[\w.-]{1,255}+(?::\d{1,5}+[:/]|/'
      - '(?!/))([^\s\"''`\\,]++)'
    accept: value
  - finder: named
  - kind: secret-key
    pattern: '(?:(?<![^\s\"''`=,(\[>|])|(?<=\\[nrt])|(?<=\]:))([A-Za-z0-9+/]{40})(?![\w+/=:-]|\.\w)'
    accept: random
