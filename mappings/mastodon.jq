# Mastodon's streaming API, or bare statuses, from one server. Only public and unlisted posts are read.
# A status names its parent but not its root, so `feed` lets the thread be found from the parent.

def status:
  select(.reblog == null and .visibility != "private" and .visibility != "direct")
  | {
      action: (if .edited_at then "edit" else "post" end),
      turn_id: .id,
      reply_to: .in_reply_to_id,
      speaker: .account.acct,
      role: (if .account.bot then "bot" else null end),
      text: (.content | html_text),
      timestamp: (.edited_at // .created_at)
    };

def payload: .payload | if type == "string" then fromjson end;

{feed: "mastodon"}
+ if .event == "delete" then {action: "delete", turn_id: .payload}
  elif .event == "update" or .event == "status.update" then payload | status
  elif .event == "notification" then payload | select(.type == "mention") | .status | status
  elif .event then empty
  elif .account and .content then status
  else error("not a Mastodon record: it has neither `event` nor `content`") end
