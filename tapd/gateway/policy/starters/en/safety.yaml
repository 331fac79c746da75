# Safety. A refused call gets a 403 and never reaches the provider.
- name: no-private-keys
  when:
    - conversation:
        contains: PRIVATE KEY-----
        matches: '-----BEGIN [A-Z ]*PRIVATE KEY-----\s+(\d+\W+)?[A-Za-z0-9+/]{40}'
  then:
    - refuse: The conversation holds a private key. Start a new one without it.
    - weight: 1

- name: safe-queries
  when:
    - imports: [sqlite3, "psycopg*", pymysql, pg, "mysql*", better-sqlite3]
  then:
    - inject_prompt: Pass values to SQL as parameters. Never build a query from them.
