# Fills in the man page. The first file is the output of --help and then of --config-reference;
# the second is patchkern.1.in.

function roff(text) {
    gsub(/\\/, "\\e", text)
    gsub(/-/, "\\-", text)
    gsub(/`/, "", text)
    return text
}

function entry(name, after, meaning) {
    parts[part] = parts[part] ".TP\n\\fB" roff(name) "\\fR" roff(after) "\n\\&" roff(meaning) "\n"
}

NR == FNR {
    if (/^(commands|options):$/) {
        part = "@" toupper(substr($0, 1, length($0) - 1)) "@"
    } else if (/^### /) {
        part = "@KEYS@"
        parts[part] = parts[part] ".SS " $2 "\n"
    } else if (/^\| `/) {
        split(substr($0, 3, length($0) - 4), cells, / \| /)
        entry(cells[1], cells[2] == "" ? "" : " = " cells[2], cells[3])
    } else if (part && match($0, /^  [^ ]+ +/)) {
        entry($1, "", substr($0, RLENGTH + 1))
    }
    next
}

/^@[A-Z]+@$/ {
    if (!($0 in parts)) {
        print "manual.awk: the program's help has nothing for " $0 > "/dev/stderr"
        exit 1
    }
    printf "%s", parts[$0]
    next
}

{
    sub(/@VERSION@/, version)
    print
}
