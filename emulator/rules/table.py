"""The rule of each of the 104 games. Those that need more than a few lines are in `exceptions.py`."""

from . import exceptions
from .formulas import where
from .vocabulary import (
    GAIN,
    NEVER_NEGATIVE,
    NONE_ON_LAST_FRAME,
    SCORE,
    Rule,
    bcd,
    bits,
    byte,
    ever,
    high,
    low,
    number,
    rolling_over,
    sampled,
    shown,
    shown_digit,
    streak,
    turns,
)

RULES = {
    "adventure": Rule(byte(57) == 0x12, over=SCORE | (byte(96) == 2), lives=1, lives_when_over=1),
    "air_raid": Rule(bcd(40, 41, 42), over=byte(39) == 0xFF, lives=1),
    "alien": exceptions.alien(),
    "amidar": Rule(bcd(91, 90, 89), over=byte(86) == 0x80, lives=low(86)),
    "assault": Rule(bcd(0, 1, 2), over=byte(101) == 0, lives=byte(101)),
    "asterix": Rule(bcd(94, 95, 96), over=(low(83) == 1) & (byte(71) == 1), lives=low(83)),
    "asteroids": Rule(bcd(61, 62) * 10, over=high(60) == 0, lives=high(60), reward=rolling_over(100_000)),
    "atlantis": Rule(
        bcd(33, 35, 34) * 100, over=byte(113) == 0xFF, lives=byte(113), reward=NONE_ON_LAST_FRAME
    ),
    "atlantis2": Rule(bcd(35, 34, 33), over=byte(113) == 0xFF, lives=byte(113), reward=NONE_ON_LAST_FRAME),
    "backgammon": exceptions.backgammon(),
    "bank_heist": Rule(bcd(88, 89, 90), over=(byte(85) == 0) & (byte(78) == 1), lives=byte(85)),
    "basic_math": Rule(bcd(4), over=byte(6) != 0, lives=1),
    "battle_zone": Rule(
        number([shown_digit(30, 4), shown_digit(30), shown_digit(29, 4)]) * 1000,
        over=low(58) == 0,
        lives=low(58),
    ),
    "beam_rider": exceptions.beam_rider(),
    "berzerk": Rule(bcd(93, 94, 95), over=byte(90) == 0xFF, lives=byte(90) + 1),
    "blackjack": exceptions.blackjack(),
    "bowling": Rule(bcd(38, 33), over=byte(36) > 0x10),
    "boxing": exceptions.boxing(),
    "breakout": Rule(low(76) * 100 + bcd(77), over=(byte(57) == 0) & ever(byte(57) == 5), lives=byte(57)),
    "carnival": Rule(bcd(45, 46) * 10, over=byte(3) == 0),
    "casino": exceptions.casino(),
    "centipede": Rule(
        bcd(116, 117, 118), over=bits(38, 0x40), lives=bits(109, 0x70) + 1, reward=NEVER_NEGATIVE
    ),
    "chopper_command": Rule(bcd(108, 110) * 100, over=(low(100) == 0) & ever(bits(66, 1)), lives=low(100)),
    "crazy_climber": Rule(
        number(map(byte, (5, 4, 3, 2))) * 100, over=byte(42) == 0, lives=byte(42), reward=NEVER_NEGATIVE
    ),
    "crossbow": Rule(bcd(11, 12, 13), over=byte(103) == 0x82, lives=1),
    "darkchambers": exceptions.darkchambers(),
    "defender": Rule(shown(33, 32, 31, 30, 29, 28), over=byte(66) == 0, lives=byte(66)),
    "demon_attack": exceptions.demon_attack(),
    "donkey_kong": Rule(
        bcd(7, 8) * 100, over=(byte(35) == 0) & (byte(15) == 3) & (byte(11) == 0x1F), lives=byte(35)
    ),
    "double_dunk": Rule(
        bcd(118) - bcd(119), over=(byte(126) == 0xE7) & ((bcd(118) >= 24) | (bcd(119) >= 24))
    ),
    "earthworld": Rule(bcd(39), over=SCORE == 10, lives=1),
    "elevator_action": Rule(bcd(7, 8, 9), over=(byte(3) == 0) & (byte(1) != 0), lives=byte(3)),
    "enduro": exceptions.enduro(),
    "entombed": Rule(byte(99), over=bits(71, 3) == 0, lives=1),
    "et": Rule(bcd(95, 96, 97), over=False, lives=byte(101) + 1),
    "fishing_derby": Rule(bcd(61) - bcd(62), over=(byte(61) == 0x99) | (byte(62) == 0x99)),
    "flag_capture": Rule(bcd(106), over=byte(107) == 0, lives=1),
    "freeway": Rule(bcd(103), over=byte(22) == 1, reward=GAIN > 0),
    "frogger": Rule(bcd(76, 78), over=byte(80) == 0xFF, lives=byte(80)),
    "frostbite": Rule(bcd(72, 73, 74), over=(low(76) == 0) & bits(113, 0x80), lives=low(76) + 1),
    "galaxian": Rule(
        bcd(44, 45, 46), over=bits(63, 0x80), lives=byte(57) + 1, reward=rolling_over(1_000_000)
    ),
    "gopher": Rule(bcd(48, 49, 50), over=bits(52, 7) == 0, lives=bits(52, 1) + bits(52, 2) + bits(52, 4)),
    "gravitar": Rule(bcd(7, 8, 9), over=byte(1) == 1, lives=where(byte(1) == 0, 6, byte(4) + 1)),
    "hangman": Rule(bcd(107) - bcd(108), over=(GAIN != 0) | turns(113, 0xFF, 0), lives=1),
    "haunted_house": exceptions.haunted_house(),
    "hero": Rule(bcd(55, 56, 57), over=byte(51) == 0, lives=byte(51)),
    "human_cannonball": Rule(bcd(54), over=(SCORE == 7) | (bcd(55) == 7), lives=1),
    "ice_hockey": Rule(
        bcd(10) - bcd(11), over=(byte(7) == 0) & (byte(6) == 0), reward=where(GAIN > 1, 1, GAIN)
    ),
    "jamesbond": Rule(bcd(94, 93, 92), over=(low(6) == 0) & (byte(12) == 0x68), lives=low(6) + 1),
    "journey_escape": Rule(
        bcd(16, 17, 18), over=(byte(21) == 0) & (byte(22) == 0), reward=where(GAIN == 50_000, 0, GAIN)
    ),
    "kaboom": Rule(bcd(35, 36, 37), over=(byte(33) == 0) | (SCORE == 999_999), lives=1),
    "kangaroo": Rule(bcd(39, 40) * 100, over=byte(45) == 0xFF, lives=bits(45, 7) + 1),
    "keystone_kapers": Rule(bcd(27, 28), over=(byte(22) == 0) & (byte(8) == 0), lives=byte(22)),
    "king_kong": Rule(bcd(2, 3), over=byte(110) == 0, lives=byte(110)),
    "klax": exceptions.klax(),
    "koolaid": Rule(bcd(0, 1) * 100, over=byte(81) == 0x80),
    "krull": Rule(
        bcd(28, 29, 30), over=(byte(31) == 0) & (byte(34) == 3) & (byte(0) == 0x80), lives=bits(31, 7) + 1
    ),
    "kung_fu_master": Rule(bcd(24, 25, 26), over=byte(29) == 0xFF, lives=bits(29, 7) + 1),
    "laser_gates": Rule(bcd(0, 1, 2), over=byte(3) == 0),
    "lost_luggage": Rule(
        bcd(20, 21, 22),
        over=(byte(74) == 0) & (byte(72) == 10) & (byte(37) == 0) & (byte(41) == 0),
        lives=byte(74),
    ),
    "mario_bros": Rule(bcd(9, 10) * 100, over=byte(7) == 0, lives=byte(7)),
    "miniature_golf": exceptions.miniature_golf(),
    "montezuma_revenge": Rule(
        bcd(19, 20, 21), over=(byte(58) == 0) & (byte(126) == 0x60), lives=bits(58, 7) + 1
    ),
    "mr_do": Rule(bcd(3, 2) * 10, over=byte(90) == 0x40, lives=byte(91)),
    "ms_pacman": Rule(bcd(122, 121, 120), over=(low(123) == 0) & (byte(39) == 0x53), lives=bits(123, 7) + 1),
    "name_this_game": Rule(bcd(68, 69, 70), over=bits(71, 7) == 0, lives=bits(71, 7)),
    "othello": Rule(bcd(78) - bcd(80), over=streak(byte(64) == 0) > 50, lives=1),
    "pacman": Rule(bcd(80, 78, 76), over=(byte(24) == 0) & (byte(100) == 0x3F), lives=byte(24) + 1),
    "phoenix": Rule(bcd(73, 72) * 100 + high(71) * 10, over=byte(76) == 0x80, lives=bits(75, 7)),
    "pitfall": Rule(
        bcd(85, 86, 87),
        over=(high(0) == 0) & (byte(30) != 0),
        lives=where(high(0) == 0xA, 3, where(high(0) == 0x8, 2, 1)),
    ),
    "pitfall2": Rule(bcd(71, 72, 73), over=SCORE == 199_000, lives=1),
    "pong": Rule(byte(14) - byte(13), over=(byte(13) == 21) | (byte(14) == 21)),
    "pooyan": Rule(bcd(8, 9, 10), over=(byte(22) == 0) & (byte(24) == 5), lives=bits(22, 7) + 1),
    "private_eye": Rule(bcd(72, 73, 74), over=byte(66) > 1),
    "qbert": exceptions.qbert(),
    "riverraid": exceptions.riverraid(),
    "road_runner": Rule(
        shown(76, 75, 74, 73) * 100,
        over=(bits(68, 7) == 0) & ((byte(57) != 0) | (byte(61) != 0)),
        lives=bits(68, 7) + 1,
    ),
    "robotank": Rule(byte(54) * 12 + byte(53), over=(byte(40) == 0) & (byte(52) == 0xFF), lives=low(40) + 1),
    "seaquest": Rule(bcd(56, 57, 58), over=byte(35) != 0, lives=byte(59) + 1),
    "sir_lancelot": Rule(bcd(30, 31, 32), over=(byte(41) == 0) & (byte(39) == 0xA0), lives=byte(41)),
    "skiing": Rule(-(byte(104) * 6000 + bcd(105, 106)), over=byte(17) == 0xFF),
    "solaris": Rule(bcd(94, 93, 92) * 10, over=byte(89) == 0, lives=low(89)),
    "space_invaders": Rule(
        bcd(102, 104), over=bits(24, 0x80) | (byte(73) == 0), lives=byte(73), reward=rolling_over(10_000)
    ),
    "space_war": Rule(bcd(39), over=(SCORE == 10) | (byte(0) == 0), lives=1),
    "star_gunner": Rule(
        shown(6, 5, 4, 3) * 100, over=byte(7) == 0, lives=where(ever(byte(7) == 5), low(7), 5)
    ),
    "superman": exceptions.superman(),
    "surround": Rule(bcd(119) - bcd(118), over=(bcd(118) == 10) | (bcd(119) == 10), lives=1),
    "tennis": exceptions.tennis(),
    "tetris": Rule(bcd(114, 113), over=bits(115, 0x80), reward=NEVER_NEGATIVE),
    "tic_tac_toe_3d": exceptions.tic_tac_toe_3d(),
    "time_pilot": Rule(
        bcd(15, 13) * 100, over=byte(32) != 0, lives=sampled(bits(11, 7) + 1, when=low(0) == 2, start=5)
    ),
    "trondead": Rule(bcd(61, 62, 63), over=byte(72) == 5, lives=5 - byte(72)),
    "turmoil": Rule((bcd(10, 9) + byte(83)) * 10, over=(byte(57) == 0) & (byte(69) == 1), lives=byte(57)),
    "tutankham": Rule(bcd(26, 28), over=(byte(30) == 0) & (byte(1) != 0x84), lives=bits(30, 3)),
    "up_n_down": Rule(bcd(0, 1, 2), over=(low(6) == 0) & (byte(20) > 0x40), lives=low(6) + 1),
    "venture": Rule(
        bcd(71, 72) * 100, over=(byte(70) == 0) & (byte(77) == 0xFF) & bits(63, 0x80), lives=bits(70, 7) + 1
    ),
    "video_checkers": exceptions.video_checkers(),
    "video_chess": exceptions.video_chess(),
    "video_cube": exceptions.video_cube(),
    "video_pinball": Rule(bcd(52, 50, 48), over=bits(47, 1), lives=4 - bits(25, 7) + bits(40, 1)),
    "wizard_of_wor": exceptions.wizard_of_wor(),
    "word_zapper": exceptions.word_zapper(),
    "yars_revenge": Rule(bcd(96, 97, 98), over=high(30) == 0, lives=high(30)),
    "zaxxon": Rule(bcd(104, 105) * 100, over=bits(106, 7) == 0, lives=bits(106, 7)),
}
