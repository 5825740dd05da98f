// A consumer that knows only librdkafka. It sends each order's e-mail, ten at a time.
#pragma once

#include <functional>
#include <map>
#include <string>
#include <vector>

using SendMails = std::function<void(const std::vector<std::string>& orders)>;

// Returns when `keep_running` says false, or after a fatal error.
void RunMailer(const std::map<std::string, std::string>& settings, const SendMails& send,
               const std::function<bool()>& keep_running);
