resources:
- example.com_widgets.yaml
