# 编辑器光标处的代码补全。
- name: short-completions
  when:
    - has_cursor: true
    - has_tools: false
  then:
    - inject_prompt:
        text: 只补全光标处缺少的内容，风格与周围代码保持一致。
        at: system
    # 想让补全更快，请去掉下面两行开头的 #：
    # - route: claude-haiku-4-5
    # - set: {max_tokens: 256}
