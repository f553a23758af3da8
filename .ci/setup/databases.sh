# Real servers for the tests of the database tools. Each test starts an instance of its own.
if ! hash mariadbd openssl 2>/dev/null || [[ ! -x /usr/lib/postgresql/15/bin/postgres ]]; then
  apt-get update -qq
  apt-get install -y -qq postgresql-15 mariadb-server openssl >/dev/null
fi
