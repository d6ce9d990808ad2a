#!/bin/sh
# A private certificate authority for a fleet, kept in the current folder. It never overwrites a key.
set -eu
umask 077

fail() {
    echo "certify: $*" >&2
    exit 2
}

usage() {
    fail "usage: $0 authority | centre HOST... | unit SITE | revoke CERTIFICATE"
}

# Units have no clock of their own and get no visits, so certificates are valid from long ago and for long.
FROM=20200101000000Z
DAYS=7305

ca() {
    cat >ca.cnf <<EOF
[ca]
default_ca = fleet
[fleet]
database = issued/index
new_certs_dir = issued
rand_serial = yes
private_key = ca.key
certificate = ca.crt
default_md = sha256
default_crl_days = $DAYS
unique_subject = no
copy_extensions = copy
policy = names
[names]
commonName = supplied
EOF
    said=$(openssl ca -config ca.cnf -batch -utf8 -notext "$@" 2>&1) || fail "$said"
}

# issue FILE NAME OPTION EXTENSION...
issue() {
    file=$1 name=$2 option=$3
    shift 3
    [ ! -e "$file.key" ] || fail "$file.key exists; move it and $file.crt away to make new ones"
    for extension; do
        set -- "$@" -addext "$extension"
        shift
    done
    trap 'rm -f "./$file.key" "./$file.csr"' EXIT
    openssl genpkey -algorithm EC -pkeyopt ec_paramgen_curve:P-256 -out "./$file.key"
    openssl req -new -utf8 -key "./$file.key" -subj "/CN=$name" "$@" -out "./$file.csr"
    ca ${option:+"$option"} -startdate $FROM -days $DAYS -in "./$file.csr" -out "./$file.crt"
    trap - EXIT
    rm "./$file.csr"
    chmod 644 "./$file.crt"
    echo "Wrote $file.crt and $file.key"
}

[ $# -ge 1 ] || usage
job=$1
shift
[ "$job" = authority ] || [ -e ca.key ] || fail "there is no ca.key here; begin with: $0 authority"
LEAF="basicConstraints=critical,CA:FALSE"

case $job,$# in
authority,0)
    mkdir -p issued
    touch issued/index
    issue ca "edgecast fleet" -selfsign "basicConstraints=critical,CA:TRUE" "keyUsage=critical,keyCertSign,cRLSign"
    ;;
centre,[1-9]*)
    hosts=
    for host; do
        case $host in
        "" | *[!A-Za-z0-9.:_-]*) fail "'$host' is not a host name or address" ;;
        *:*) kind=IP ;;
        *[!0-9.]*) kind=DNS ;;
        *) kind=IP ;;
        esac
        hosts="$hosts,$kind:$host"
    done
    issue centre "edgecast centre" "" "$LEAF" extendedKeyUsage=serverAuth "subjectAltName=${hosts#,}"
    ;;
unit,1)
    case $1 in
    "" | *[/+#\\]*) fail "a site's name cannot be empty, or hold / + # or a backslash" ;;
    operator | admin) fail "'$1' is a user at the centre, and the unit would get its rights" ;;
    esac
    # Characters, not bytes, whatever the locale.
    [ "$(printf %s "$1" | LC_ALL=C tr -d '\200-\277' | wc -c)" -le 64 ] ||
        fail "the name on a certificate has at most 64 characters; give the unit a shorter site"
    issue "$1" "$1" "" "$LEAF" extendedKeyUsage=clientAuth
    ;;
revoke,1)
    ca -revoke "$1"
    ca -gencrl -out ca.crl
    chmod 644 ca.crl
    echo "Wrote ca.crl"
    ;;
*) usage ;;
esac
