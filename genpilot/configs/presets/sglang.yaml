# It moves the agent to a server, and keeps its model.
agent:
  base_url: http://127.0.0.1:30000/v1
