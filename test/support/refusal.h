// Checks that a call is refused with the right type and a message that names the cause:
//
//     EXPECT_TRUE(refuses([&] { transpose(rows = -1); }, {"rows", "-1"}));
#pragma once

#include <gtest/gtest.h>
#include <functional>
#include <initializer_list>
#include <stdexcept>
#include <string_view>

namespace briskgemm::test {

template <class Error = std::invalid_argument>
testing::AssertionResult refuses(const std::function<void()>& call,
                                 std::initializer_list<std::string_view> words = {}) {
  try {
    call();
  } catch (const Error& error) {
    for (const std::string_view word : words) {
      if (!std::string_view(error.what()).contains(word)) {
        return testing::AssertionFailure() << '"' << error.what() << "\" lacks \"" << word << '"';
      }
    }
    return testing::AssertionSuccess();
  } catch (const std::exception& error) {
    return testing::AssertionFailure() << "threw the wrong type: " << error.what();
  }
  return testing::AssertionFailure() << "threw nothing";
}

}  // namespace briskgemm::test
