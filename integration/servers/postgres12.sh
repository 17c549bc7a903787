# PostgreSQL 12, in the place of "postgres".
# shellcheck source=integration/servers/postgres.sh
source "$here/servers/postgres.sh"

pins() { echo postgresql=12 tzdata; } # this build needs the time zones, and does not ask for them
slot_limit= # the setting came with version 13
