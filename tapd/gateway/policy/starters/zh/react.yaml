# React：前两条规则推导出事实 is_react，第三条规则用到它。
- name: react-code
  when:
    - has_jsx: true
    - imports_react: true
  then:
    - derive: is_react

- name: react-hooks
  when:
    - hooks: "use*"
    - has_jsx: true
  then:
    - derive: is_react

- name: function-components
  when:
    - is_react: true
  then:
    - inject_prompt: 请使用函数组件和 Hooks，不要使用类组件。

- name: effects-clean-up
  when:
    - has_use_effect: true
  then:
    - inject_prompt: 请写全 effect 的依赖项，并清理它启动的订阅和定时器。
