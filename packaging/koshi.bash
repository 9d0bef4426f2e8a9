# Completion of koshi's command line, for the bash-completion package.

_koshi_options() {
    local planning='--set --target --device --schedule --board --clock'
    case $1 in
    run) echo "$planning --output --json --binary --ranks --split --partition" ;;
    build) echo "$planning --output --portable" ;;
    check) echo "$planning" ;;
    explain) echo "$planning --portable --dump" ;;
    tune) echo --set --target --device --budget ;;
    new) echo --from ;;
    esac
    echo --help --version
}

_koshi_offer() {
    mapfile -t COMPREPLY < <(compgen -W "$1" -- "$cur")
}

_koshi_examples() {
    "${1/#\~\//$HOME/}" examples 2>/dev/null | sed 's|.*/||; s|\.koshi$||'
}

_koshi() {
    # shellcheck disable=SC2034 # _init_completion sets all of these.
    local cur prev words cword split
    _init_completion -s || return
    case $prev in
    --target) _koshi_offer 'cpu gpu fpga' ;;
    --board) _koshi_offer 'arria10 stratix10' ;;
    --partition) _koshi_offer 'curve trees eighths' ;;
    --schedule) _koshi_offer 'auto plain tiled streamed resident cpu skewed chained blocks refill bundled arrayed' ;;
    --from) _koshi_offer "$(_koshi_examples "$1")" ;;
    -o | --output) _filedir -d ;;
    --binary) _filedir ;;
    --set | --device | --clock | --ranks | --split | --budget) ;;
    *)
        if [[ $cur == -* ]]; then
            _koshi_offer "$(_koshi_options "${words[1]}")"
        elif ((cword == 1)); then
            _koshi_offer 'run build check explain tune new examples devices help version'
        elif [[ ${words[1]} =~ ^(run|build|check|explain|tune)$ ]]; then
            _filedir koshi
        fi
        ;;
    esac
}

complete -F _koshi koshi
