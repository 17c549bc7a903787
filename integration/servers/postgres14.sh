# PostgreSQL 14, in the place of "postgres".
# shellcheck source=integration/servers/postgres.sh
source "$here/servers/postgres.sh"

pins() { echo postgresql=14; }
