# 安全。被拒绝的调用会收到 403，不会发给模型提供方。
- name: no-private-keys
  when:
    - conversation:
        contains: PRIVATE KEY-----
        matches: '-----BEGIN [A-Z ]*PRIVATE KEY-----\s+(\d+\W+)?[A-Za-z0-9+/]{40}'
  then:
    - refuse: 对话中含有私钥，请去掉私钥后重新开始对话。
    - weight: 1

- name: safe-queries
  when:
    - imports: [sqlite3, "psycopg*", pymysql, pg, "mysql*", better-sqlite3]
  then:
    - inject_prompt: 请用参数向 SQL 传值，不要把值拼接进查询语句。
