// `completion`: the shells' scripts. They know no command or flag, so a saved one does not go stale. None evaluates
// what was typed or what is offered.
#include <string.h>

#include "cli/command.h"
#include "cli/completion/complete.h"
#include "cli/render/output.h"
#include "wire/json.h"

// Bash splits words at `=` and `:` too, so they are joined again; it then replaces only the last piece, `$2`.
static const char bash[] =
    "_tatolab() {\n"
    "    local rest=${COMP_LINE:0:COMP_POINT} words=() lines word gap\n"
    "    for word in \"${COMP_WORDS[@]:0:COMP_CWORD+1}\"; do\n"
    "        gap=${rest%%[![:space:]]*}\n"
    "        rest=${rest#\"$gap\"}\n"
    "        word=${rest:0:${#word}}\n"
    "        rest=${rest:${#word}}\n"
    "        if [[ $gap || ${#words[@]} == 0 ]]; then words+=(\"$word\"); else words[-1]+=$word; fi\n"
    "    done\n"
    "    words=(\"${words[@]//[\\\"\\'\\\\]/}\")\n"
    "    mapfile -t lines < <(\"${1/#\\~\\//$HOME/}\" " TL_COMPLETE_COMMAND " \"${words[@]:1}\" 2>/dev/null)\n"
    "    local kept=${words[-1]%\"${2//[\\\"\\'\\\\]/}\"}\n"
    "    COMPREPLY=()\n"
    "    case ${lines[0]-} in\n"
    "    files) compopt -o default ;;\n"
    "    folders) compopt -o dirnames ;;\n"
    "    words)\n"
    "        for word in \"${lines[@]:1}\"; do\n"
    "            word=${word%%$'\\t'*}\n"
    "            printf -v word %q \"${word#\"$kept\"}\"\n"
    "            COMPREPLY+=(\"$word\")\n"
    "        done ;;\n"
    "    esac\n"
    "}\n"
    "complete -F _tatolab tatolab\n";

static const char zsh[] =
    "#compdef tatolab\n"
    "_tatolab() {\n"
    "    local -a lines offers\n"
    "    local program=${${(Q)words[1]}/#\\~\\//$HOME/}\n"
    "    lines=(\"${(@f)$($program " TL_COMPLETE_COMMAND
    " \"${(@Q)words[2,CURRENT-1]}\" \"${(Q)PREFIX}\" 2>/dev/null)}\")\n"
    "    case $lines[1] in\n"
    "    files) compset -P 1 '--*='; _files ;;\n"
    "    folders) compset -P 1 '--*='; _files -/ ;;\n"
    "    words)\n"
    "        offers=(${${lines[2,-1]//:/\\\\:}/$'\\t'/:})\n"
    "        _describe tatolab offers ;;\n"
    "    esac\n"
    "}\n"
    "if [[ $funcstack[1] == _tatolab ]]; then _tatolab \"$@\"; else compdef _tatolab tatolab; fi\n";

static const char fish[] = "function __tatolab_complete\n"
                           "    set -l words (commandline -opc)\n"
                           "    set -l typed (commandline -ct)\n"
                           "    set -l word (string unescape -- \"$typed\")\n"
                           "    set -l program (string replace -r '^~/' \"$HOME/\" -- $words[1])\n"
                           "    set -l lines ($program " TL_COMPLETE_COMMAND " $words[2..] \"$word\" 2>/dev/null)\n"
                           "    switch \"$lines[1]\"\n"
                           "        case files\n"
                           "            complete -C \"__tatolab_no_such_command $typed\"\n"
                           "        case folders\n"
                           "            complete -C \"__tatolab_no_such_command $typed\" | string match -r '.*/$'\n"
                           "        case words\n"
                           "            string join -- \\n $lines[2..]\n"
                           "    end\n"
                           "end\n"
                           "complete -c tatolab -f -a '(__tatolab_complete)'\n";

int tl_completion_main(const json_t *arguments)
{
    const char *shell = tl_json_get_text(arguments, "shell", "");
    tl_out_text(strcmp(shell, "bash") == 0 ? bash : strcmp(shell, "zsh") == 0 ? zsh : fish);
    return TL_EXIT_DONE;
}

static const struct tl_option options[] = {
    {.name = "shell",
     .type = TL_OPTION_TEXT,
     .value_name = "SHELL",
     .choices = (const char *const[]){"bash", "zsh", "fish", NULL},
     .positional = true,
     .required = true,
     .help = "The shell"},
    {0},
};

const struct tl_usage tl_completion_usage = {
    .name = "completion",
    .summary = "Print a shell's script for Tab completion",
    .details = "Tab then offers commands, flags and their values, with the live names of streams, nodes and channels. "
               "Put `source <(tatolab completion bash)` in ~/.bashrc, the same with `zsh` after `compinit` in "
               "~/.zshrc, or `tatolab completion fish | source` in ~/.config/fish/config.fish.",
    .examples = "tatolab completion bash",
    .options = options,
};
